//! A thread's registers, under the numbers that DWARF gives them.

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
                const RIP: usize = 16;
                const FS_BASE: usize = 21;
                let thread_pointer = *words.get(FS_BASE)?;
                let registers = IN_DWARF_ORDER.iter().map(|&index| words[index]).collect();
                Some(Self { pc: words[RIP], thread_pointer, vector_words: Vec::new(), registers })
            }
            // x0 to x30, sp and pc, as DWARF numbers them. The thread pointer has its own note.
            Machine::Aarch64 => {
                let registers = words.get(..=32)?.to_vec();
                Some(Self {
                    pc: registers[32],
                    thread_pointer: 0,
                    vector_words: Vec::new(),
                    registers,
                })
            }
        }
    }

    /// Only the general registers are known.
    pub(crate) fn register(&self, dwarf_number: u16) -> Option<u64> {
        self.registers.get(usize::from(dwarf_number)).copied()
    }
}
