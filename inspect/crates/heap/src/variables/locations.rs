//! Evaluates the DWARF expressions that say where a variable is.

use gimli::{AttributeValue, EvaluationResult, Expression, Location, Piece, Value};

use super::unwind::Frame;
use crate::memory::Image;
use slabfit_binary::program::{EntryId, Program, Slice};

const MAX_STEPS: u32 = 1000;
/// The optimiser splits only small variables into pieces.
const MAX_PIECE_SIZE: u64 = 4096;

pub(crate) enum Place {
    Memory(u64),
    /// From registers and pieces. What the optimiser dropped is zero.
    Assembled(Vec<u8>),
}

/// What an expression may refer to.
#[derive(Clone, Copy)]
pub(super) struct Surroundings<'s, 'a> {
    pub(super) image: &'s Image,
    pub(super) program: &'s Program<'a>,
    pub(super) unit: u32,
    /// With the function's frame base, once that is known.
    pub(super) frame: Option<(&'s Frame, Option<u64>)>,
    /// This module's block of thread-local variables, in one thread.
    pub(super) thread_block: Option<u64>,
}

impl<'a> Surroundings<'_, 'a> {
    fn bias(&self) -> u64 {
        self.image.modules()[self.program.module_of(self.unit)].bias
    }

    pub(super) fn place_of(&self, variable: EntryId) -> Option<Place> {
        let location = self.program.entry(variable)?.attr_value(gimli::DW_AT_location)?;
        let expression = self.expression(location)?;
        match self.evaluate(expression) {
            Some(pieces) => self.assemble(&pieces),
            None => self.place_by_pieces(expression),
        }
    }

    pub(super) fn frame_base(&self, base: AttributeValue<Slice<'a>>) -> Option<u64> {
        match self.evaluate(self.expression(base)?)?.first()?.location {
            Location::Address { address } => Some(address),
            Location::Register { register } => self.frame?.0.register(register),
            _ => None,
        }
    }

    /// The one that holds where the frame has stopped.
    fn expression(&self, location: AttributeValue<Slice<'a>>) -> Option<Expression<Slice<'a>>> {
        if let AttributeValue::Exprloc(expression) = location {
            return Some(expression);
        }
        let address = self.frame?.0.address.wrapping_sub(self.bias());
        let mut list = self.program.unit(self.unit).attr_locations(location).ok()??;
        while let Some(entry) = list.next().ok()? {
            if (entry.range.begin..entry.range.end).contains(&address) {
                return Some(entry.data);
            }
        }
        None
    }

    fn evaluate(&self, expression: Expression<Slice<'a>>) -> Option<Vec<Piece<Slice<'a>>>> {
        let unit = self.program.unit(self.unit);
        let mut evaluation = expression.evaluation(unit.encoding());
        evaluation.set_max_iterations(MAX_STEPS);
        // A variable that the linker dropped is left at address zero.
        let relocated = |address: u64| (address != 0).then(|| address.wrapping_add(self.bias()));
        let mut state = evaluation.evaluate();
        loop {
            state = match state.ok()? {
                EvaluationResult::Complete => return Some(evaluation.result()),
                EvaluationResult::RequiresMemory { address, size, .. } => evaluation
                    .resume_with_memory(Value::Generic(self.image.unsigned(address, size.into())?)),
                EvaluationResult::RequiresRegister { register, .. } => evaluation
                    .resume_with_register(Value::Generic(self.frame?.0.register(register)?)),
                EvaluationResult::RequiresFrameBase => {
                    evaluation.resume_with_frame_base(self.frame?.1?)
                }
                EvaluationResult::RequiresCallFrameCfa => {
                    evaluation.resume_with_call_frame_cfa(self.frame?.0.cfa?)
                }
                EvaluationResult::RequiresTls(offset) => {
                    evaluation.resume_with_tls(self.thread_block?.wrapping_add(offset))
                }
                EvaluationResult::RequiresRelocatedAddress(address) => {
                    evaluation.resume_with_relocated_address(relocated(address)?)
                }
                EvaluationResult::RequiresIndexedAddress { index, relocate } => {
                    let address = unit.address(index).ok()?;
                    evaluation.resume_with_indexed_address(if relocate {
                        relocated(address)?
                    } else {
                        address
                    })
                }
                _ => return None,
            };
        }
    }

    fn assemble(&self, pieces: &[Piece<Slice<'a>>]) -> Option<Place> {
        if let [Piece { size_in_bits: None, location: Location::Address { address }, .. }] = pieces
        {
            return Some(Place::Memory(*address));
        }
        let mut bytes = Vec::new();
        for piece in pieces {
            let size =
                piece.size_in_bits.map_or(Some(8), |bits| (bits % 8 == 0).then_some(bits / 8));
            let size = size.filter(|&size| size <= MAX_PIECE_SIZE)?;
            let word = |value: Option<u64>| value.map(|value| value.to_le_bytes().to_vec());
            let mut content = match piece.location {
                Location::Address { address } => {
                    self.image.bytes(address, size).map(<[u8]>::to_vec)
                }
                Location::Register { register } => {
                    word(self.frame.and_then(|(frame, _)| frame.register(register)))
                }
                Location::Value { value } => word(value.to_u64(u64::MAX).ok()),
                Location::Bytes { value } => Some(value.to_vec()),
                _ => None,
            }
            .unwrap_or_default();
            content.resize(size as usize, 0);
            bytes.append(&mut content);
        }
        Some(Place::Assembled(bytes))
    }

    /// One piece that cannot be had, such as a register's value at entry, need not lose the others.
    fn place_by_pieces(&self, expression: Expression<Slice<'a>>) -> Option<Place> {
        let mut operations = expression.operations(self.program.unit(self.unit).encoding());
        let (mut pieces, mut start) = (Vec::new(), 0);
        while let Some(operation) = operations.next().ok()? {
            if let gimli::Operation::Piece { size_in_bits, .. } = operation {
                let end = operations.offset_from(&expression);
                let lost = Piece {
                    size_in_bits: Some(size_in_bits),
                    bit_offset: None,
                    location: Location::Empty,
                };
                pieces.extend(
                    self.evaluate(Expression(expression.0.range(start..end))).unwrap_or(vec![lost]),
                );
                start = end;
            }
        }
        (!pieces.is_empty()).then(|| self.assemble(&pieces))?
    }
}
