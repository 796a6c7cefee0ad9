//! Works out where a variable is, from its location or its list of them.

use gimli::{AttributeValue, Expression, Location, Piece};

use super::expression::Surroundings;
use slabfit_binary::program::{EntryId, Program, Slice};

/// The optimiser splits only small variables into pieces.
const MAX_PIECE_SIZE: u64 = 4096;

pub(crate) enum Place {
    Memory(u64),
    /// From registers and pieces. What the optimiser dropped is zero.
    Assembled(Vec<u8>),
}

impl<'s, 'a> Surroundings<'s, 'a> {
    pub(super) fn in_unit(self, program: &'s Program<'a>, unit: u32) -> Self {
        let bias = self.image.modules()[program.module_of(unit)].bias;
        Self { unit: Some((program.unit(unit), bias)), ..self }
    }

    pub(super) fn place_of(&self, variable: EntryId) -> Option<Place> {
        let entry = self.unit?.0.entry(variable.offset()).ok()?;
        let location = entry.attr_value(gimli::DW_AT_location)?;
        let expression = self.expression(location)?;
        match self.evaluate(expression) {
            Some(pieces) => self.assemble(&pieces),
            None => self.place_by_pieces(expression),
        }
    }

    pub(super) fn frame_base(&self, base: AttributeValue<Slice<'a>>) -> Option<u64> {
        match self.evaluate(self.expression(base)?)?.first()?.location {
            Location::Address { address } => Some(address),
            Location::Register { register } => self.frame?.register(register),
            _ => None,
        }
    }

    /// The one that holds where the frame has stopped.
    fn expression(&self, location: AttributeValue<Slice<'a>>) -> Option<Expression<Slice<'a>>> {
        if let AttributeValue::Exprloc(expression) = location {
            return Some(expression);
        }
        let address = self.frame?.address.wrapping_sub(self.unit?.1);
        let mut list = self.unit?.0.attr_locations(location).ok()??;
        while let Some(entry) = list.next().ok()? {
            if (entry.range.begin..entry.range.end).contains(&address) {
                return Some(entry.data);
            }
        }
        None
    }

    fn evaluate(&self, expression: Expression<Slice<'a>>) -> Option<Vec<Piece<Slice<'a>>>> {
        self.run(expression.evaluation(self.unit?.0.encoding()))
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
                    word(self.frame.and_then(|frame| frame.register(register)))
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
        let mut operations = expression.operations(self.unit?.0.encoding());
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
