//! How many empty blocks to keep.
//!
//! Any fixed number is a cliff: a burst one block larger pays for page faults every time. So the
//! allowance starts small, grows by a block whenever one that was shed is wanted again, and loses
//! half of its unused part every second.

use crate::clock::Millis;

pub(crate) const EPOCH: Millis = 1000;

pub(crate) struct Retention {
    /// Blocks allowed on top of the holder's fixed minimum. A block is *shed* when it is given up for
    /// want of allowance, and one more is *earned* each time that such a block is wanted again.
    earned: usize,
    /// Blocks shed lately and not yet wanted again.
    shed: usize,
    /// The fewest and the most empty blocks that the holder had use for in this epoch.
    low: usize,
    high: usize,
    epoch_start: Option<Millis>,
}

impl Retention {
    pub(crate) const NEW: Self = Self { earned: 0, shed: 0, low: 0, high: 0, epoch_start: None };

    #[inline]
    pub(crate) fn earned(&self) -> usize {
        self.earned
    }

    pub(crate) fn shed(&self) -> usize {
        self.shed
    }

    /// Records how many empty blocks are held, after each change.
    #[inline]
    pub(crate) fn note_held(&mut self, held: usize) {
        self.low = self.low.min(held);
        self.high = self.high.max(held);
    }

    /// Without a clock this earns nothing, because an allowance could never run out.
    pub(crate) fn note_shed(&mut self, blocks: usize, now: Option<Millis>) {
        if let Some(now) = now {
            self.shed += blocks;
            self.epoch_start.get_or_insert(now);
        }
    }

    /// Records that a block was wanted when none was held.
    pub(crate) fn note_miss(&mut self, now: Option<Millis>) {
        self.decay(0, now);
        if self.shed > 0 {
            self.shed -= 1;
            self.earned += 1;
            self.high += 1;
        }
    }

    /// Gives up the allowance, and remembers what was shed.
    pub(crate) fn forfeit(&mut self) {
        self.earned = 0;
    }

    /// Lets time pass.
    pub(crate) fn decay(&mut self, held: usize, now: Option<Millis>) {
        let (Some(start), Some(now)) = (self.epoch_start, now) else { return };
        let epochs = now.saturating_sub(start) / EPOCH;
        if epochs == 0 {
            return;
        }
        let halve = |blocks: usize, times: u64| blocks >> times.min((usize::BITS - 1).into());
        // Only the first of these epochs saw any use, or this would have been called sooner.
        let used = (self.high - self.low).min(self.earned);
        self.earned = halve(used + (self.earned - used) / 2, epochs - 1);
        self.shed = halve(self.shed, epochs);
        (self.low, self.high) = (held, held);
        self.epoch_start = (self.earned + self.shed > 0).then_some(now);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn after_bursts_of(blocks: usize) -> Retention {
        let mut retention = Retention::NEW;
        retention.note_shed(blocks, Some(0));
        (0..2 * blocks).for_each(|_| retention.note_miss(Some(0)));
        retention.note_held(blocks);
        retention
    }

    fn pass(retention: &mut Retention, epochs: u64, held: usize) -> usize {
        retention.decay(held, retention.epoch_start.map(|start| start + epochs * EPOCH));
        retention.earned()
    }

    #[test]
    fn only_a_block_that_was_shed_earns_allowance() {
        let mut fresh = Retention::NEW;
        fresh.note_miss(Some(0));
        assert_eq!(fresh.earned(), 0);
        assert_eq!(after_bursts_of(64).earned(), 64);
    }

    #[test]
    fn an_allowance_in_use_stays() {
        let mut retention = after_bursts_of(64);
        for _ in 0..10 {
            assert_eq!(pass(&mut retention, 1, 64), 64);
            retention.note_held(0);
        }
    }

    #[test]
    fn an_unused_allowance_halves_each_epoch() {
        let mut retention = after_bursts_of(64);
        assert_eq!(
            [1, 1, 1, 2, 500].map(|epochs| pass(&mut retention, epochs, 64)),
            [64, 32, 16, 4, 0]
        );
        assert!(retention.epoch_start.is_none());
    }

    #[test]
    fn blocks_shed_long_ago_earn_nothing() {
        let mut retention = Retention::NEW;
        retention.note_shed(1000, Some(0));
        retention.note_miss(Some(60 * EPOCH));
        assert_eq!(retention.earned(), 0);
    }

    #[test]
    fn nothing_is_earned_without_a_clock() {
        let mut retention = Retention::NEW;
        retention.note_shed(1000, None);
        retention.note_miss(None);
        assert_eq!(retention.earned(), 0);
    }
}
