//! Stops every thread of a process without sending it a signal.
//!
//! Threads are seized and interrupted through ptrace, by a thread of our own. When a tracer ends,
//! however it ends, the kernel lets its tracees go on. So letting go is always done that way, and
//! being killed is no special case. Stops are polled for and never collected with `wait`: a signal
//! that arrives meanwhile then stays with its thread, and is delivered when that goes on.

use std::collections::BTreeSet;
use std::io;
use std::time::{Duration, Instant};

use nix::sys::ptrace;
use nix::unistd::Pid;
use procfs_core::process::Stat;

use super::{Process, table};
use crate::memory::{Machine, Thread};
use crate::{Error, ErrorKind};

/// A thread that waits for a disk stops only when the disk answers.
const PATIENCE: Duration = Duration::from_secs(2);
const POLL_INTERVAL: Duration = Duration::from_micros(50);
/// The code segment of a 64-bit program.
const CODE_SEGMENT_64: u64 = 0x33;

pub(super) fn while_stopped<T: Send>(
    process: &Process,
    work: impl FnOnce() -> T + Send,
) -> Result<(Vec<Thread>, T), Error> {
    let trace = || Ok((stop_threads(process)?, work()));
    slabfit_binary::hooks::pausing(|| {
        std::thread::scope(|scope| {
            scope.spawn(trace).join().unwrap_or_else(|panic| std::panic::resume_unwind(panic))
        })
    })
}

fn stop_threads(process: &Process) -> Result<Vec<Thread>, Error> {
    let deadline = Instant::now() + PATIENCE;
    let (mut seen, mut threads) = (BTreeSet::new(), Vec::new());
    // Until a thread has stopped, it can start another.
    loop {
        let mut new = thread_ids(process).map_err(|error| process.failure(&error))?;
        new.retain(|&id| seen.insert(id));
        if new.is_empty() {
            break;
        }
        for &id in &new {
            let seized = ptrace::seize(id, ptrace::Options::empty());
            if let Err(errno) = seized.and_then(|()| ptrace::interrupt(id))
                && !has_ended(process, id)
            {
                return Err(process.failure(&errno.into()));
            }
        }
        for id in new {
            threads.extend(await_stop(process, id, deadline)?);
        }
    }
    if threads.is_empty() {
        return Err(process.failure(&nix::Error::ESRCH.into()));
    }
    Ok(threads)
}

pub(super) fn thread_ids(process: &Process) -> io::Result<Vec<Pid>> {
    let entries = process.directory.join("task").read_dir()?.flatten();
    Ok(entries.filter_map(|it| it.file_name().to_str()?.parse().ok()).map(Pid::from_raw).collect())
}

/// `None` if the thread ends instead.
fn await_stop(process: &Process, id: Pid, deadline: Instant) -> Result<Option<Thread>, Error> {
    loop {
        if let Ok(it) = ptrace::getregs(id) {
            if it.cs != CODE_SEGMENT_64 {
                let what = "is a 32-bit program; only 64-bit ones are supported";
                return Err(Error::unsupported(format_args!("process {}", process.pid), what));
            }
            #[rustfmt::skip]
            let words = [
                it.r15, it.r14, it.r13, it.r12, it.rbp, it.rbx, it.r11, it.r10, it.r9, it.r8,
                it.rax, it.rcx, it.rdx, it.rsi, it.rdi, it.orig_rax, it.rip, it.cs, it.eflags,
                it.rsp, it.ss, it.fs_base,
            ];
            let mut thread = Thread::new(Machine::X86_64, &words);
            thread.iter_mut().for_each(|thread| thread.vector_words = vector_words(id));
            return Ok(thread);
        }
        if has_ended(process, id) {
            return Ok(None);
        }
        if Instant::now() > deadline {
            let message = format!(
                "thread {id} of process {} is busy in the kernel and did not stop; try again",
                process.pid
            );
            return Err(Error::new(ErrorKind::Process, message));
        }
        std::thread::sleep(POLL_INTERVAL);
    }
}

#[cfg(target_env = "gnu")]
fn vector_words(id: Pid) -> Vec<u64> {
    let Ok(registers) = ptrace::getregset::<ptrace::regset::NT_PRFPREG>(id) else {
        return Vec::new();
    };
    let halves = registers.xmm_space.as_chunks().0.iter();
    halves.map(|&[low, high]| u64::from(high) << 32 | u64::from(low)).collect()
}

/// nix reads them only with glibc.
#[cfg(not(target_env = "gnu"))]
fn vector_words(_: Pid) -> Vec<u64> {
    Vec::new()
}

pub(super) fn has_ended(process: &Process, id: Pid) -> bool {
    let stat = table::<Stat>(process.directory.join(format!("task/{id}/stat")));
    stat.ok().is_none_or(|stat| matches!(stat.state, 'Z' | 'X'))
}
