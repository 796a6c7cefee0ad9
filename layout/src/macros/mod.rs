//! Assertions that the compiler checks, and a [`Record`](crate::Record) from a Rust type.
//!
//! The macros are exported from the crate's root. What is named through this module exists for
//! their expansions alone, and may change in any release.

mod message;
mod support;

pub use memoffset::offset_of;
pub use static_assertions::const_assert;
pub use support::{
    field_size, fits, has_no_padding, has_offset, has_size, has_size_at_most, member, record,
};

/// Stops the build unless a type has this size, or with `<=`, at most this size.
///
/// ```
/// use slabfit_layout::assert_size;
///
/// struct Key { database: u32, relation: u32 }
/// assert_size!(Key, 8);
/// assert_size!(Option<Key>, <= 16);
/// ```
#[macro_export]
macro_rules! assert_size {
    ($type:ty, <= $bytes:expr $(,)?) => {
        $crate::macros::const_assert!($crate::macros::has_size_at_most::<$type>(
            ::core::stringify!($type),
            $bytes
        ));
    };
    ($type:ty, $bytes:expr $(,)?) => {
        $crate::macros::const_assert!($crate::macros::has_size::<$type>(
            ::core::stringify!($type),
            $bytes
        ));
    };
}

/// Stops the build unless a field of a struct starts at this byte.
///
/// ```
/// use slabfit_layout::assert_offset;
///
/// #[repr(C)]
/// struct Header { live: u16, next: u32 }
/// assert_offset!(Header, next, 4);
/// ```
#[macro_export]
macro_rules! assert_offset {
    ($type:path, $field:tt, $bytes:expr $(,)?) => {
        $crate::macros::const_assert!($crate::macros::has_offset(
            ::core::concat!(::core::stringify!($type), ".", ::core::stringify!($field)),
            $crate::macros::offset_of!($type, $field),
            $bytes
        ));
    };
}

/// Stops the build if a struct has a hole or tail padding.
///
/// Name every field: leaving one out does not compile. Padding inside a field belongs to the
/// field's own type, which needs an assertion of its own.
///
/// ```
/// use slabfit_layout::assert_no_padding;
///
/// struct Tag { block: u32, fork: u16, flags: u16 }
/// assert_no_padding!(Tag { block, fork, flags });
/// ```
#[macro_export]
macro_rules! assert_no_padding {
    ($type:path { $($field:tt),* $(,)? }) => {
        $crate::macros::const_assert!($crate::macros::has_no_padding(
            ::core::stringify!($type),
            |&$type { $($field: _),* }: &$type| (),
            &[$($crate::macros::field_size(|value: &$type| &raw const value.$field)),*]
        ));
    };
}

/// Stops the build unless an allocator gives a type a chunk of at most this many bytes.
///
/// The chunk includes its header, as in [`Fit::chunk_bytes`](crate::Fit::chunk_bytes). The
/// allocator is a name that [`Allocator::named`](crate::Allocator::named) knows.
///
/// ```
/// use slabfit_layout::assert_fits;
///
/// struct Entry([u64; 30]);
/// assert_fits!(Entry, "jemalloc", 256);
/// assert_fits!(Entry, "pg18-aset", 256 + 8);
/// ```
#[macro_export]
macro_rules! assert_fits {
    ($type:ty, $allocator:expr, $chunk_bytes:expr $(,)?) => {
        $crate::macros::const_assert!($crate::macros::fits::<$type>(
            ::core::stringify!($type),
            $allocator,
            $chunk_bytes
        ));
    };
}

/// Builds the [`Record`](crate::Record) of a Rust struct, with no debug info.
///
/// Name every field, in the order of their declaration: leaving one out does not compile. The
/// fields of a tuple struct are `0`, `1` and so on. Each field's type is known by its name, size
/// and alignment only.
///
/// ```
/// use slabfit_layout::record_of;
///
/// #[repr(C)]
/// struct Entry { valid: bool, row: u32, pinned: bool }
///
/// let entry = record_of!(Entry { valid, row, pinned });
/// assert_eq!(entry.coverage().padding().bytes(), 6);
/// assert_eq!(entry.best_size().unwrap().size(), 8);
/// ```
#[macro_export]
macro_rules! record_of {
    ($type:path { $($field:tt),* $(,)? }) => {
        $crate::macros::record(
            |&$type { $($field: _),* }: &$type| (),
            &[$($crate::macros::member(
                ::core::stringify!($field),
                $crate::macros::offset_of!($type, $field),
                |value: &$type| &raw const value.$field,
            )),*],
        )
    };
}
