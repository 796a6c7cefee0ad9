//! Each of the standard library's owners, with a type of its own. It prints its true counts and
//! waits on standard input.
#![allow(dead_code)]
use std::cell::RefCell;
use std::collections::{BTreeMap, BTreeSet, BinaryHeap, HashMap, HashSet, LinkedList, VecDeque};
use std::hint::black_box;
use std::io::Read;
use std::rc::{Rc, Weak};
use std::sync::{Arc, LazyLock, Mutex, OnceLock, RwLock};

macro_rules! types {
    ($($name:ident $words:literal)*) => {$(
        #[derive(Clone, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
        struct $name(u64, [u64; $words]);
    )*};
}
types!(InRing 1 InTree 2 TreeKey 1 InTreeSet 3 InSet 2 InHeap 4 InList 5 InSlice 2 InRcSlice 3 InCell 6 Locked 7);
types!(Shared 8 Gone 9 Local 10 Once 11 Lazy 12 Left 13 Boxed 3 Counted 14 Guarded 15 Moved 16 Late 17);

trait Plugin {
    fn id(&self) -> u64;
}
impl Plugin for Boxed {
    fn id(&self) -> u64 {
        self.0
    }
}
impl Plugin for Counted {
    fn id(&self) -> u64 {
        self.0 + 1
    }
}
impl Plugin for Guarded {
    fn id(&self) -> u64 {
        self.0 + 2
    }
}

enum Choice {
    Nothing,
    Number(u64),
    Left(Box<Left>),
}

#[derive(Default)]
struct Everything {
    ring: VecDeque<InRing>,
    tree: BTreeMap<TreeKey, InTree>,
    tree_set: BTreeSet<InTreeSet>,
    set: HashSet<InSet>,
    heap: BinaryHeap<InHeap>,
    list: LinkedList<InList>,
    slice: Box<[InSlice]>,
    rc_slice: Option<Rc<[InRcSlice]>>,
    cells: Vec<Rc<RefCell<InCell>>>,
    locked: HashMap<String, Arc<Mutex<Locked>>>,
    read: Vec<Arc<RwLock<Shared>>>,
    gone: Vec<Weak<Gone>>,
    choices: Vec<Choice>,
    boxed: Vec<Box<dyn Plugin>>,
    counted: Vec<Arc<dyn Plugin>>,
    guarded: Vec<Rc<RefCell<dyn Plugin>>>,
    names: Vec<Arc<str>>,
    moved: Vec<Moved>,
    late: OnceLock<Vec<Late>>,
}

thread_local!(static LOCAL: RefCell<Vec<Local>> = RefCell::new(Vec::new()));
static ONCE: OnceLock<Vec<Once>> = OnceLock::new();
static LAZY: LazyLock<Mutex<Vec<Lazy>>> = LazyLock::new(Mutex::default);

fn main() {
    let mut all = Box::<Everything>::default();
    for i in 0..300 {
        all.ring.push_back(InRing::default());
        if i % 3 == 0 {
            all.ring.pop_front();
        }
        all.tree.insert(TreeKey(i, [0]), InTree::default());
        all.tree_set.insert(InTreeSet(i, [0; 3]));
        all.set.insert(InSet(i, [0; 2]));
        all.heap.push(InHeap::default());
        all.list.push_back(InList::default());
        all.cells.push(Rc::default());
        all.locked.insert(format!("lock {i}"), Arc::default());
        all.read.push(Arc::default());
        all.gone.push(Rc::downgrade(&Rc::default()));
        all.choices.push(Choice::Left(Box::default()));
        all.boxed.push(Box::new(Boxed::default()));
        all.counted.push(Arc::new(Counted::default()));
        all.guarded.push(Rc::new(RefCell::new(Guarded::default())));
        all.names.push(format!("name {i}").into());
    }
    let moved = Vec::with_capacity(40);
    all.moved = moved;
    all.moved.resize(26, Moved::default());
    all.late.get_or_init(|| vec![Late::default(); 27]);
    all.tree.retain(|key, _| key.0 % 3 != 0);
    all.choices.iter_mut().step_by(3).for_each(|choice| *choice = Choice::Nothing);
    all.slice = vec![InSlice::default(); 21].into();
    all.rc_slice = Some(vec![InRcSlice::default(); 22].into());
    LOCAL.with_borrow_mut(|local| local.resize(23, Local::default()));
    ONCE.get_or_init(|| vec![Once::default(); 24]);
    LAZY.lock().unwrap().resize(25, Lazy::default());

    let counts = [
        ("InRing", 200), ("InTree", 200), ("TreeKey", 200), ("InTreeSet", 300), ("InSet", 300), ("InHeap", 300),
        ("InList", 300), ("InSlice", 21), ("InRcSlice", 22), ("InCell", 300), ("Locked", 300), ("Shared", 300),
        ("Gone", 0), ("Local", 23), ("Once", 24), ("Lazy", 25), ("Left", 200), ("Boxed", 300), ("Counted", 300),
        ("Guarded", 300), ("Moved", 26), ("Late", 27), ("Everything", 1),
    ];
    let counts = counts.map(|(name, count)| format!("\"collections::{name}\": {count}"));
    println!("{{\"types\": {{{}}}}}", counts.join(", "));
    black_box((&all, &ONCE, &LAZY));
    while std::io::stdin().read(&mut [0]).is_ok_and(|n| n > 0) {}
    black_box(&all);
    LOCAL.with(|local| drop(black_box(local.borrow())));
}
