//! Runs a DWARF expression against a process's memory and a frame's registers.

use gimli::{Evaluation, EvaluationResult, Piece, UnitRef, Value};
use slabfit_binary::program::Slice;

use super::unwind::Frame;
use crate::memory::Image;

const MAX_STEPS: u32 = 1000;

/// What an expression may refer to.
#[derive(Clone, Copy)]
pub(super) struct Surroundings<'s, 'a> {
    pub(super) image: &'s Image,
    /// With its module's bias. The rules for unwinding belong to no unit.
    pub(super) unit: Option<(UnitRef<'s, Slice<'a>>, u64)>,
    pub(super) frame: Option<&'s Frame>,
    pub(super) frame_base: Option<u64>,
    /// This module's block of thread-local variables, in one thread.
    pub(super) thread_block: Option<u64>,
}

impl<'s, 'a> Surroundings<'s, 'a> {
    pub(super) fn new(image: &'s Image, frame: Option<&'s Frame>) -> Self {
        Self { image, unit: None, frame, frame_base: None, thread_block: None }
    }

    pub(super) fn run(&self, mut it: Evaluation<Slice<'a>>) -> Option<Vec<Piece<Slice<'a>>>> {
        it.set_max_iterations(MAX_STEPS);
        // A variable that the linker dropped is left at address zero.
        let relocated = |at: u64| Some(at.wrapping_add(self.unit?.1)).filter(|_| at != 0);
        let mut state = it.evaluate();
        loop {
            state = match state.ok()? {
                EvaluationResult::Complete => return Some(it.result()),
                EvaluationResult::RequiresMemory { address, size, .. } => {
                    let value = self.image.unsigned(address, size.into())?;
                    it.resume_with_memory(Value::Generic(value))
                }
                EvaluationResult::RequiresRegister { register, .. } => {
                    it.resume_with_register(Value::Generic(self.frame?.register(register)?))
                }
                EvaluationResult::RequiresFrameBase => it.resume_with_frame_base(self.frame_base?),
                EvaluationResult::RequiresCallFrameCfa => {
                    it.resume_with_call_frame_cfa(self.frame?.cfa?)
                }
                EvaluationResult::RequiresTls(offset) => {
                    it.resume_with_tls(self.thread_block?.wrapping_add(offset))
                }
                EvaluationResult::RequiresRelocatedAddress(address) => {
                    it.resume_with_relocated_address(relocated(address)?)
                }
                EvaluationResult::RequiresIndexedAddress { index, relocate } => {
                    let at = self.unit?.0.address(index).ok()?;
                    it.resume_with_indexed_address(if relocate { relocated(at)? } else { at })
                }
                _ => return None,
            };
        }
    }
}
