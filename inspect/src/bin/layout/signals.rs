//! What the command does about signals: a truncated input ends it with a message, an interrupt
//! leaves no temporary file, and Ctrl-Z never leaves another process stopped.

use std::any::Any;
use std::ops::Range;
use std::path::{Path, PathBuf};
use std::sync::{Mutex, PoisonError};

use slabfit_binary::Error;
use slabfit_binary::hooks::{self, Hooks};

use crate::render::text::printable;

static TEMPORARY_PATHS: Mutex<Vec<PathBuf>> = Mutex::new(Vec::new());
/// The addresses of each mapped file, and what to say if they fault.
static MAPPINGS: Mutex<Vec<(Range<usize>, String)>> = Mutex::new(Vec::new());

pub(crate) fn handle() {
    hooks::install(&Signals);
    #[cfg(unix)]
    unix::catch_bus_errors();
}

struct Signals;

impl Hooks for Signals {
    fn file_mapped(&self, content: &[u8], path: &Path) {
        let addresses = content.as_ptr_range();
        let name = printable(&path.to_string_lossy()).into_owned();
        let message = format!("error: {}\n", Error::changed(name));
        let mut mappings = MAPPINGS.lock().unwrap_or_else(PoisonError::into_inner);
        mappings.push((addresses.start.addr()..addresses.end.addr(), message));
    }

    fn create_temporary(&self, create: &mut dyn FnMut() -> Option<PathBuf>) {
        // Held throughout, so that an interrupt cannot come between creating the path and noting it.
        let mut paths = TEMPORARY_PATHS.lock().unwrap_or_else(PoisonError::into_inner);
        #[cfg(unix)]
        unix::catch_interrupts();
        paths.extend(create());
    }

    fn pause_another_process(&self) -> Box<dyn Any> {
        #[cfg(unix)]
        return Box::new(unix::Unsuspendable::new());
        #[cfg(not(unix))]
        Box::new(())
    }
}

#[cfg(unix)]
#[allow(unsafe_code)]
mod unix {
    use std::ffi::{c_int, c_void};
    use std::sync::{Once, PoisonError};

    use nix::sys::signal::{SaFlags, SigAction, SigHandler, SigSet, Signal, sigaction};
    use signal_hook::iterator::Signals;
    use signal_hook::low_level::emulate_default_handler;

    use super::{MAPPINGS, TEMPORARY_PATHS};

    const INTERRUPTS: [c_int; 4] = [libc::SIGINT, libc::SIGTERM, libc::SIGHUP, libc::SIGQUIT];

    /// Gives the handler that there was.
    fn set_handler(signal: Signal, handler: SigHandler) -> Option<SigHandler> {
        let flags = SaFlags::SA_RESTART | SaFlags::SA_ONSTACK;
        // SAFETY: this module's handler allocates nothing and makes only async-signal-safe calls.
        // The earlier handler is compared, and never called.
        let earlier =
            unsafe { sigaction(signal, &SigAction::new(handler, flags, SigSet::empty())) };
        earlier.ok().map(|action| action.handler())
    }

    /// While it lives, Ctrl-Z is ignored.
    pub(super) struct Unsuspendable(Option<SigHandler>);

    impl Unsuspendable {
        pub(super) fn new() -> Self {
            Self(set_handler(Signal::SIGTSTP, SigHandler::SigIgn))
        }
    }

    impl Drop for Unsuspendable {
        fn drop(&mut self) {
            if matches!(self.0, Some(SigHandler::SigDfl)) {
                set_handler(Signal::SIGTSTP, SigHandler::SigDfl);
            }
        }
    }

    pub(super) fn catch_bus_errors() {
        set_handler(Signal::SIGBUS, SigHandler::SigAction(on_bus_error));
    }

    extern "C" fn on_bus_error(_: c_int, info: *mut libc::siginfo_t, _: *mut c_void) {
        // SAFETY: the kernel passes a valid `siginfo_t`, and fills in the address for SIGBUS.
        let address = unsafe { (*info).si_addr() }.addr();
        // The lock is not held while a mapping is read, so whoever has it is another thread. Keeping
        // it until the exit also stops a second thread from repeating the message.
        for _ in 0..1000 {
            let Ok(mappings) = MAPPINGS.try_lock() else {
                std::thread::sleep(std::time::Duration::from_millis(1));
                continue;
            };
            // Addresses are used again once a file is unmapped, so the latest counts.
            if let Some((_, message)) = mappings.iter().rfind(|(at, _)| at.contains(&address)) {
                // SAFETY: the pointer and the length are those of a live string.
                unsafe {
                    libc::write(libc::STDERR_FILENO, message.as_ptr().cast(), message.len());
                    libc::_exit(crate::BAD_INPUT.into());
                }
            }
            break;
        }
        let _ = emulate_default_handler(libc::SIGBUS);
    }

    pub(super) fn catch_interrupts() {
        static STARTED: Once = Once::new();
        STARTED.call_once(|| {
            // What `nohup` or a shell has told the process to ignore stays ignored.
            let caught = INTERRUPTS.into_iter().filter(|&signal| !is_ignored(signal));
            let Ok(mut signals) = Signals::new([0; 0]) else { return };
            let handle = signals.handle();
            let wait = move || signals.forever().for_each(clean_up_and_die);
            if std::thread::Builder::new().spawn(wait).is_ok() {
                caught.for_each(|signal| drop(handle.add_signal(signal)));
            }
        });
    }

    fn is_ignored(signal: c_int) -> bool {
        // SAFETY: all zeros are a valid `sigaction`, and with no new action the call only reads.
        unsafe {
            let mut action: libc::sigaction = std::mem::zeroed();
            libc::sigaction(signal, std::ptr::null(), &mut action);
            action.sa_sigaction == libc::SIG_IGN
        }
    }

    fn clean_up_and_die(signal: c_int) {
        // Kept until the end, so that nothing more is created.
        let paths = TEMPORARY_PATHS.lock().unwrap_or_else(PoisonError::into_inner);
        for path in paths.iter() {
            // A compiler that is still running may add a file while its folder is being emptied.
            for _ in 0..3 {
                let _ = std::fs::remove_dir_all(path).or_else(|_| std::fs::remove_file(path));
            }
        }
        // By the signal itself, so that the shell sees what happened.
        let _ = emulate_default_handler(signal);
    }
}
