//! A thread's registers, under the numbers that DWARF gives them.

use super::Image;

/// A function that calls no other may keep data this far below the stack pointer.
pub(crate) const RED_ZONE: u64 = 128;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Machine {
    X86_64,
    Aarch64,
}

#[derive(Clone, Debug)]
pub(crate) struct Thread {
    pub(crate) pc: u64,
    /// Zero if the core does not have it.
    pub(crate) thread_pointer: u64,
    /// The words of its vector registers, through which pointers are copied too.
    pub(crate) vector_words: Vec<u64>,
    /// False if it waits in a system call that no allocator makes for memory.
    pub(crate) may_be_allocating: bool,
    registers: Vec<u64>,
}

impl Thread {
    /// From the words of the kernel's `user_regs_struct`.
    pub(super) fn new(machine: Machine, words: &[u64]) -> Option<Self> {
        match machine {
            Machine::X86_64 => {
                /// Where it has rax, rdx, rcx, rbx, rsi, rdi, rbp, rsp, r8 to r15 and rip.
                const IN_DWARF_ORDER: [usize; 17] =
                    [10, 12, 11, 5, 13, 14, 4, 19, 9, 8, 7, 6, 3, 2, 1, 0, 16];
                const SYSTEM_CALL: usize = 15;
                /// None at all, `mmap`, `mprotect`, `munmap`, `brk`, `mremap` and `madvise`.
                const OF_ALLOCATORS: [i64; 7] = [-1, 9, 10, 11, 12, 25, 28];
                const RIP: usize = 16;
                const FS_BASE: usize = 21;
                let thread_pointer = *words.get(FS_BASE)?;
                let registers = IN_DWARF_ORDER.iter().map(|&index| words[index]).collect();
                let may_be_allocating = OF_ALLOCATORS.contains(&(words[SYSTEM_CALL] as i64));
                Some(Self {
                    pc: words[RIP],
                    thread_pointer,
                    vector_words: Vec::new(),
                    may_be_allocating,
                    registers,
                })
            }
            // x0 to x30, sp and pc, as DWARF numbers them. The thread pointer has its own note.
            Machine::Aarch64 => {
                let registers = words.get(..=32)?.to_vec();
                Some(Self {
                    pc: registers[32],
                    thread_pointer: 0,
                    vector_words: Vec::new(),
                    may_be_allocating: true,
                    registers,
                })
            }
        }
    }

    /// What a call of an allocator would be working with: the registers and the top of the stack.
    pub(crate) fn working_words(&self, image: &Image) -> Vec<u64> {
        const FRAME_BYTES: u64 = 1024;
        let Some(top) = self.stack_pointer(image.machine()).filter(|_| self.may_be_allocating)
        else {
            return Vec::new();
        };
        let frames = top.saturating_sub(RED_ZONE)..top.saturating_add(FRAME_BYTES);
        let saved = frames.step_by(8).filter_map(|address| image.word(address));
        self.registers.iter().copied().chain(saved).collect()
    }

    pub(crate) fn stack_pointer(&self, machine: Machine) -> Option<u64> {
        self.register(match machine {
            Machine::X86_64 => 7,
            Machine::Aarch64 => 31,
        })
    }

    /// Only the general registers are known.
    pub(crate) fn register(&self, dwarf_number: u16) -> Option<u64> {
        self.registers.get(usize::from(dwarf_number)).copied()
    }
}
