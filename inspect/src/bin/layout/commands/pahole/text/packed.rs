//! When pahole writes `__attribute__((__packed__))`.
//!
//! It asks only whether some scalar is out of line, so the mark also goes on a struct that merely
//! holds a packed one. `Record::packing` is exact, but would not give the same text.

use std::collections::HashMap;

use slabfit_layout::{Form, Record, Type};

use super::rows::Rows;

/// The alignment that each record would have with no attributes, by its address.
#[derive(Default)]
pub(super) struct NaturalAligns(HashMap<*const Record, u64>);

impl NaturalAligns {
    pub(super) fn looks_packed(&mut self, record: &Record, rows: &Rows<'_>) -> bool {
        if record.kind().is_overlay() {
            return false;
        }
        let mut largest = 1;
        let mut is_misaligned = false;
        for row in rows.list.iter().filter(|row| !row.member.is_base()) {
            let align = self.of_type(row.member.ty(), record);
            is_misaligned |= row.offset.is_some_and(|offset| !offset.is_multiple_of(align));
            largest = largest.max(align);
        }
        let has_gaps = rows.holes() > 0 || rows.tail.bytes > 0;
        let is_lowered = record.stated_align() == Some(1) && largest > 1;
        !has_gaps && (is_misaligned || is_lowered || !record.size().is_multiple_of(largest))
    }

    fn of_type(&mut self, ty: &Type, owner: &Record) -> u64 {
        let ty = ty.underlying();
        match ty.form() {
            Form::Array { of, .. } | Form::Vector { of, .. } => self.of_type(of, owner),
            Form::Record(record) => self.of_record(record),
            _ => ty.align().unwrap_or(1).min(owner.target().pointer_size().max(1)),
        }
    }

    fn of_record(&mut self, record: &Record) -> u64 {
        if let Some(&align) = self.0.get(&std::ptr::from_ref(record)) {
            return align;
        }
        let aligns = record.members().iter().map(|member| self.of_type(member.ty(), record));
        let align = aligns.max().unwrap_or(1);
        self.0.insert(record, align);
        align
    }
}
