//! What the command does about signals: a truncated input ends it with a message, an interrupt
//! leaves no temporary file, and Ctrl-Z never leaves another process stopped.

use std::any::Any;
use std::ops::Range;
use std::path::{Path, PathBuf};
use std::sync::{Mutex, PoisonError};

use slabfit_binary::Error;
use slabfit_binary::hooks::{self, Hooks};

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
        let name = path.display().to_string().replace(char::is_control, "?");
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
    use std::io::{PipeReader, PipeWriter, Read};
    use std::sync::{Once, OnceLock, PoisonError};

    use nix::sys::signal::{SaFlags, SigAction, SigHandler, SigSet, Signal, raise, sigaction};

    use super::{MAPPINGS, TEMPORARY_PATHS};

    const INTERRUPTS: [Signal; 4] =
        [Signal::SIGINT, Signal::SIGTERM, Signal::SIGHUP, Signal::SIGQUIT];
    /// The exit code for bad input.
    const BAD_INPUT: c_int = 2;

    /// A handler may not remove files, so it passes its signal through this to a thread that may.
    static WAKE_UP: OnceLock<PipeWriter> = OnceLock::new();

    /// Gives the handler that there was.
    fn set_handler(signal: Signal, handler: SigHandler) -> Option<SigHandler> {
        let flags = SaFlags::SA_RESTART | SaFlags::SA_ONSTACK;
        // SAFETY: this module's handlers allocate nothing and make only async-signal-safe calls.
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
                    libc::_exit(BAD_INPUT);
                }
            }
            break;
        }
        die_of(Signal::SIGBUS);
    }

    pub(super) fn catch_interrupts() {
        static STARTED: Once = Once::new();
        STARTED.call_once(|| {
            let Ok((reader, writer)) = std::io::pipe() else { return };
            WAKE_UP.get_or_init(|| writer);
            if std::thread::Builder::new().spawn(|| clean_up_on_interrupt(reader)).is_err() {
                return;
            }
            for signal in INTERRUPTS {
                // What `nohup` or a shell has told the process to ignore stays ignored.
                let earlier = set_handler(signal, SigHandler::Handler(on_interrupt));
                if matches!(earlier, Some(SigHandler::SigIgn)) {
                    set_handler(signal, SigHandler::SigIgn);
                }
            }
        });
    }

    extern "C" fn on_interrupt(signal: c_int) {
        if let Some(pipe) = WAKE_UP.get() {
            let _ = nix::unistd::write(pipe, &[signal as u8]);
        }
    }

    fn clean_up_on_interrupt(mut pipe: PipeReader) {
        let mut number = [0];
        if pipe.read_exact(&mut number).is_err() {
            return;
        }
        // Kept until the end, so that nothing more is created.
        let paths = TEMPORARY_PATHS.lock().unwrap_or_else(PoisonError::into_inner);
        for path in paths.iter() {
            // A compiler that is still running may add a file while its folder is being emptied.
            for _ in 0..3 {
                let _ = std::fs::remove_dir_all(path).or_else(|_| std::fs::remove_file(path));
            }
        }
        die_of(Signal::try_from(c_int::from(number[0])).unwrap_or(Signal::SIGTERM));
    }

    /// By the signal itself, so that the shell sees what happened.
    fn die_of(signal: Signal) {
        set_handler(signal, SigHandler::SigDfl);
        let _ = raise(signal);
    }
}
