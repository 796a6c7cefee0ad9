//! An index access method's table of properties and callbacks.

/// What PostgreSQL calls an `IndexAmRoutine`, and about as large: 248 bytes.
#[derive(Clone, Copy, Debug)]
pub struct AccessMethod {
    /// The name in `CREATE INDEX ... USING`.
    pub name: &'static str,
    /// Whether a scan returns rows in key order.
    pub is_ordered: bool,
    /// The pages read to find one key in an index of so many pages.
    pub probe_cost: fn(u32) -> u32,
    /// Stands for the callbacks that the example has no use for.
    pub other_callbacks: [Option<fn()>; 27],
}

/// The one table for all B-tree indexes.
pub static BTREE: AccessMethod = AccessMethod {
    name: "btree",
    is_ordered: true,
    probe_cost: |pages| 1 + pages.max(1).ilog2() / 8,
    other_callbacks: [None; 27],
};

/// The one table for all hash indexes.
pub static HASH: AccessMethod = AccessMethod {
    name: "hash",
    is_ordered: false,
    probe_cost: |_| 1,
    other_callbacks: [None; 27],
};
