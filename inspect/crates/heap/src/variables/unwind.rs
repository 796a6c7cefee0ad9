//! Unwinds a thread's stack with `.eh_frame`, recovering the registers that callers kept.

use gimli::{
    BaseAddresses, CfaRule, EhFrame, EhFrameHdr, FrameDescriptionEntry, LittleEndian, Location,
    Register, RegisterRule, UnwindContext, UnwindExpression, UnwindSection,
};

use super::expression::Surroundings;
use crate::memory::{Image, Machine, Module, Thread};
use slabfit_binary::program::Slice;

/// A deeper stack is a runaway recursion, or damage that leads in circles.
pub(super) const MAX_FRAMES: usize = 20_000;
const REGISTER_COUNT: usize = 33;

#[derive(Clone)]
pub(super) struct Frame {
    /// Within the instruction that is running: for a caller, the call.
    pub(super) address: u64,
    /// The canonical frame address, if the frame could be unwound.
    pub(super) cfa: Option<u64>,
    registers: [Option<u64>; REGISTER_COUNT],
}

impl Frame {
    pub(super) fn register(&self, register: Register) -> Option<u64> {
        *self.registers.get(usize::from(register.0))?
    }
}

/// The innermost first.
pub(super) fn frames(image: &Image, thread: &Thread) -> Vec<Frame> {
    let registers = std::array::from_fn(|number| thread.register(number as u16));
    let mut next = Some(Frame { address: thread.pc, cfa: None, registers });
    let (mut frames, mut context) = (Vec::new(), UnwindContext::new());
    while let Some(mut frame) = next.filter(|_| frames.len() < MAX_FRAMES) {
        next = caller(image, &mut frame, &mut context);
        if frame.cfa.is_none() {
            next = caller_by_search(image, &frame, &mut context);
        }
        frames.push(frame);
    }
    frames
}

/// For code with no rules for unwinding, such as musl's: the nearest word on the stack that is the
/// address after a call, and from which the rules lead to another. Where that code saved the caller's
/// registers is not known, so they are lost. The frame pointer is kept, as it is usually unchanged.
fn caller_by_search(
    image: &Image,
    frame: &Frame,
    context: &mut UnwindContext<usize>,
) -> Option<Frame> {
    const FRAME_POINTER: usize = 6;
    const STACK_POINTER: usize = 7;
    const MAX_DISTANCE: u64 = 1024;
    let start = frame.registers[STACK_POINTER].filter(|_| image.machine() == Machine::X86_64)?;
    let follows_call = |address: u64| {
        let code = image.bytes(address.wrapping_sub(7), 7).unwrap_or_default();
        let is_indirect = |pair: &[u8]| pair[0] == 0xff && pair[1] >> 3 & 7 == 2;
        code.get(2) == Some(&0xe8) || code.windows(2).any(is_indirect)
    };
    let mut words = image.words(&(start..start.saturating_add(MAX_DISTANCE)));
    words.find_map(|(place, word)| {
        let mut registers = [None; REGISTER_COUNT];
        registers[FRAME_POINTER] = frame.registers[FRAME_POINTER];
        registers[STACK_POINTER] = Some(place + 8);
        let found = Frame { address: word.checked_sub(1)?, cfa: None, registers };
        let outer = follows_call(word).then(|| caller(image, &mut found.clone(), context))??;
        follows_call(outer.address + 1).then_some(found)
    })
}

/// Sets the frame's `cfa` on the way.
fn caller(image: &Image, frame: &mut Frame, context: &mut UnwindContext<usize>) -> Option<Frame> {
    let (_, module) = image.module_at(frame.address)?;
    let (section, bases, entry) = description(image, module, frame.address)?;
    let row = entry.unwind_info_for_address(&section, &bases, context, frame.address).ok()?;

    let evaluate = |expression: &UnwindExpression<usize>, initial: Option<u64>| {
        let mut evaluation = expression.get(&section).ok()?.evaluation(entry.cie().encoding());
        initial.inspect(|&value| evaluation.set_initial_value(value));
        match Surroundings::new(image, Some(frame)).run(evaluation)?.first()?.location {
            Location::Address { address } => Some(address),
            _ => None,
        }
    };
    let cfa = match row.cfa() {
        CfaRule::RegisterAndOffset { register, offset } => {
            frame.register(*register)?.wrapping_add_signed(*offset)
        }
        CfaRule::Expression(expression) => evaluate(expression, None)?,
    };
    let (stack_pointer, is_preserved): (usize, fn(u16) -> bool) = match image.machine() {
        Machine::X86_64 => (7, |number| matches!(number, 3 | 6 | 12..=15)),
        Machine::Aarch64 => (31, |number| matches!(number, 19..=30)),
    };
    let mut registers = std::array::from_fn(|number| {
        let register = Register(number as u16);
        match row.register(register) {
            None => frame.register(register).filter(|_| is_preserved(register.0)),
            Some(RegisterRule::SameValue) => frame.register(register),
            Some(RegisterRule::Offset(offset)) => image.word(cfa.wrapping_add_signed(offset)),
            Some(RegisterRule::ValOffset(offset)) => Some(cfa.wrapping_add_signed(offset)),
            Some(RegisterRule::Register(other)) => frame.register(other),
            Some(RegisterRule::Expression(place)) => image.word(evaluate(&place, Some(cfa))?),
            Some(RegisterRule::ValExpression(value)) => evaluate(&value, Some(cfa)),
            Some(_) => None,
        }
    });
    registers[stack_pointer] = Some(cfa);
    frame.cfa = Some(cfa);

    /// Arm may sign a return address in its top bits.
    const ADDRESS_BITS: u64 = (1 << 48) - 1;
    let mut caller = Frame { address: 0, cfa: None, registers };
    let returns_to = caller.register(entry.cie().return_address_register())? & ADDRESS_BITS;
    // A signal interrupts an instruction, where a call has just passed one.
    caller.address = returns_to.checked_sub(u64::from(!entry.is_signal_trampoline()))?;
    (caller.address != frame.address
        || caller.registers[stack_pointer] != frame.registers[stack_pointer])
        .then_some(caller)
}

/// The entry of `.eh_frame` that covers an address.
fn description<'a>(
    image: &'a Image,
    module: &Module,
    address: u64,
) -> Option<(EhFrame<Slice<'a>>, BaseAddresses, FrameDescriptionEntry<Slice<'a>>)> {
    let section_at = |start: u64| {
        let mut section = EhFrame::new(image.bytes_from(start)?, LittleEndian);
        if image.machine() == Machine::Aarch64 {
            section.set_vendor(gimli::Vendor::AArch64);
        }
        Some((section, BaseAddresses::default().set_eh_frame(start)))
    };
    let Some(table) = module.unwind_table() else {
        // gcc links a static program without the table, so its entries are searched in turn.
        let elf = goblin::elf::Elf::parse(module.file()?).ok()?;
        let mut headers = elf.section_headers.iter();
        let found =
            headers.find(|header| elf.shdr_strtab.get_at(header.sh_name) == Some(".eh_frame"))?;
        let (section, bases) = section_at(found.sh_addr.wrapping_add(module.bias))?;
        let entry = section.fde_for_address(&bases, address, EhFrame::cie_from_offset).ok()?;
        return Some((section, bases, entry));
    };
    let bases = BaseAddresses::default().set_eh_frame_hdr(table);
    let header = EhFrameHdr::new(image.bytes_from(table)?, LittleEndian).parse(&bases, 8).ok()?;
    let (section, bases) = section_at(header.eh_frame_ptr().direct().ok()?)?;
    let bases = bases.set_eh_frame_hdr(table);
    let entry = header
        .table()?
        .fde_for_address(&section, &bases, address, EhFrame::cie_from_offset)
        .ok()?;
    Some((section, bases, entry))
}
