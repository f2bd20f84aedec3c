//! Processes that a rank spawns through MPI. They are started through the shim, and so are observed as ranks are.

use std::ffi::{CStr, CString, OsStr, c_char};
use std::os::unix::ffi::{OsStrExt, OsStringExt};
use std::path::Path;
use std::ptr::null;

use rankle_protocol::call::Call;
use rankle_protocol::event::Event;
use rankle_protocol::layout::{JOB_VARIABLE, RANK_VARIABLE, SHIM_VARIABLE};

use crate::rank::ThisRank;
use crate::{Words, mpi};

/// What the changed arguments of a call point to.
pub struct CommandLines {
    _words: [CString; 4],
    _commands: Vec<*const c_char>,
    _arguments: Vec<Vec<*const c_char>>,
    _lists: Vec<*const *const c_char>,
}

/// If `call` spawns, makes each of its command lines `shim spawned JOB PARENT command arguments...`.
pub fn redirect(call: Call, words: &mut Words) -> Option<CommandLines> {
    // The list of several commands starts with their number.
    let (first, count) = match call.name() {
        "MPI_Comm_spawn" => (0, 1),
        "MPI_Comm_spawn_multiple" => (1, usize::try_from(words[0] as i32).ok()?),
        _ => return None,
    };
    let [command, arguments, _, _, root, communicator] = *words[first..].first_chunk()?;
    // Only the root's arguments mean anything. Invalid ones are left for the call itself to refuse.
    if command == 0
        || mpi::abi().is_null_communicator(communicator)
        || mpi::rank_and_size(communicator).ok()?.0 != root as i32
    {
        return None;
    }
    let variable = |name| CString::new(std::env::var_os(name)?.into_vec()).ok();
    let ours =
        [variable(SHIM_VARIABLE)?, c"spawned".into(), variable(JOB_VARIABLE)?, variable(RANK_VARIABLE)?];
    let (shim, start) = (ours[0].as_ptr(), ours[1..].iter().map(|word| word.as_ptr()));

    let mut lines = Vec::new();
    for place in 0..count {
        // SAFETY: the root has passed so many C strings, each with a list of further ones that may be null.
        let theirs = unsafe {
            let nth =
                |list: usize| if first == 0 || list == 0 { list } else { *(list as *const usize).add(place) };
            command_line(nth(command) as _, nth(arguments) as _)
        }?;
        lines.push(Vec::from_iter(start.clone().chain(theirs).chain([null()])));
    }
    let (commands, lists) = (vec![shim; count], Vec::from_iter(lines.iter().map(|line| line.as_ptr())));
    (words[first], words[first + 1]) = match first {
        0 => (shim as usize, lists[0] as usize),
        _ => (commands.as_ptr() as usize, lists.as_ptr() as usize),
    };
    Some(CommandLines { _words: ours, _commands: commands, _arguments: lines, _lists: lists })
}

/// `None` for a program that is not to be found, since it is the MPI that must then fail to start it.
///
/// # Safety
/// `command` is null or a C string, and `arguments` is null or a list of those that ends in a null.
unsafe fn command_line(
    command: *const c_char,
    arguments: *const *const c_char,
) -> Option<Vec<*const c_char>> {
    // SAFETY: the caller vouches for the string.
    let program = Path::new(OsStr::from_bytes(unsafe { CStr::from_ptr(command.as_ref()?) }.to_bytes()));
    let folders = std::env::var_os("PATH").unwrap_or_default();
    let is_there = std::env::split_paths(&folders).chain([".".into()]).any(|it| it.join(program).is_file());
    if !is_there {
        let program = program.display().to_string();
        ThisRank::get()?.events.emit(&Event::UnobservedSpawn { program });
        return None;
    }
    // SAFETY: the caller vouches for the list.
    let rest = (0..).map_while(|place| unsafe { arguments.as_ref().map(|_| *arguments.add(place)) });
    Some([command].into_iter().chain(rest.take_while(|word| !word.is_null())).collect())
}
