//! What the `layout` command does about signals. A library must not take them over unasked, so
//! nothing here has any effect before [`handle`].
//!
//! Public for the `layout` command alone.

use std::io;
use std::ops::Range;
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Mutex, PoisonError};

use tempfile::TempDir;

use crate::error::{Error, ErrorKind};

static IS_HANDLING: AtomicBool = AtomicBool::new(false);
static TEMPORARY_PATHS: Mutex<Vec<PathBuf>> = Mutex::new(Vec::new());
/// The addresses of each mapped file, and what to say if they fault.
static MAPPINGS: Mutex<Vec<(Range<usize>, String)>> = Mutex::new(Vec::new());

/// From now on a mapped file that is truncated ends the process with a message and exit code 2, and
/// an interrupt removes what [`temporary`] made.
pub fn handle() {
    IS_HANDLING.store(true, Ordering::Relaxed);
    #[cfg(unix)]
    unix::catch_bus_errors();
}

/// Creates a file or folder that an interrupt must not leave behind.
pub fn temporary<T: AsRef<Path>>(create: impl FnOnce() -> io::Result<T>) -> io::Result<T> {
    if !IS_HANDLING.load(Ordering::Relaxed) {
        return create();
    }
    // Held throughout, so that an interrupt cannot come between creating the path and noting it.
    let mut paths = TEMPORARY_PATHS.lock().unwrap_or_else(PoisonError::into_inner);
    #[cfg(unix)]
    unix::catch_interrupts();
    let created = create()?;
    paths.push(created.as_ref().to_owned());
    Ok(created)
}

/// A folder that is removed on drop, and on an interrupt.
pub fn temporary_folder() -> Result<TempDir, Error> {
    temporary(tempfile::tempdir).map_err(|error| {
        let message = format!("cannot make a temporary directory; check $TMPDIR: {error}");
        Error::new(ErrorKind::Io, message)
    })
}

/// Runs `work` with Ctrl-Z ignored. Suspending a tracer would leave what it has paused stopped.
#[cfg(all(target_os = "linux", target_arch = "x86_64"))]
pub(crate) fn without_suspension<T>(work: impl FnOnce() -> T) -> T {
    use nix::sys::signal::{SigHandler, Signal};
    let ignore = || unix::set_handler(Signal::SIGTSTP, SigHandler::SigIgn);
    let earlier = IS_HANDLING.load(Ordering::Relaxed).then(ignore).flatten();
    let result = work();
    if matches!(earlier, Some(SigHandler::SigDfl)) {
        unix::set_handler(Signal::SIGTSTP, SigHandler::SigDfl);
    }
    result
}

/// Notes which file is mapped at `content`.
pub(crate) fn note_mapping(content: &[u8], path: &Path) {
    if IS_HANDLING.load(Ordering::Relaxed) {
        let addresses = content.as_ptr_range();
        let name = path.display().to_string().replace(char::is_control, "?");
        let message = format!("error: {}\n", Error::changed(name));
        let mut mappings = MAPPINGS.lock().unwrap_or_else(PoisonError::into_inner);
        mappings.push((addresses.start.addr()..addresses.end.addr(), message));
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
    pub(super) fn set_handler(signal: Signal, handler: SigHandler) -> Option<SigHandler> {
        let flags = SaFlags::SA_RESTART | SaFlags::SA_ONSTACK;
        // SAFETY: this module's handlers allocate nothing and make only async-signal-safe calls.
        // The earlier handler is compared, and never called.
        let earlier =
            unsafe { sigaction(signal, &SigAction::new(handler, flags, SigSet::empty())) };
        earlier.ok().map(|action| action.handler())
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
