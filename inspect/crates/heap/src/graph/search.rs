//! A breadth-first search, which gives reachability and shortest paths. It keeps its own queue, so
//! a list of any length takes no stack.

const UNREACHED: u32 = u32::MAX;
const NO_PARENT: u32 = u32::MAX - 1;

pub(crate) struct Search {
    parents: Vec<u32>,
    /// The nodes in the order in which they were reached.
    order: Vec<u32>,
    /// Those before this index have been handed out.
    next: usize,
}

impl Search {
    pub(crate) fn new(node_count: usize) -> Self {
        Self { parents: vec![UNREACHED; node_count], order: Vec::new(), next: 0 }
    }

    #[inline]
    pub(crate) fn has_reached(&self, node: u32) -> bool {
        self.parents[node as usize] != UNREACHED
    }

    /// Returns whether the node is new. A root has no parent.
    #[inline]
    pub(crate) fn reach(&mut self, node: u32, parent: Option<u32>) -> bool {
        let is_new = !self.has_reached(node);
        if is_new {
            self.parents[node as usize] = parent.unwrap_or(NO_PARENT);
            self.order.push(node);
        }
        is_new
    }

    /// The nearest node whose pointers are yet to be followed.
    #[inline]
    pub(crate) fn pop(&mut self) -> Option<u32> {
        let node = *self.order.get(self.next)?;
        self.next += 1;
        Some(node)
    }

    /// Hands out all that has been reached once more, for a caller that will follow more pointers.
    pub(crate) fn rewind(&mut self) {
        self.next = 0;
    }

    pub(crate) fn order(&self) -> &[u32] {
        &self.order
    }

    /// Makes the nodes unreached again that came after the first `count`.
    pub(crate) fn truncate(&mut self, count: usize) {
        self.order.drain(count..).for_each(|node| self.parents[node as usize] = UNREACHED);
        self.next = self.next.min(count);
    }

    pub(crate) fn parent(&self, node: u32) -> Option<u32> {
        Some(self.parents[node as usize]).filter(|&parent| parent < NO_PARENT)
    }
}
