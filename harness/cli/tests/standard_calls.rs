//! Derives the list of MPI's and OpenSHMEM's calls from the headers of the pinned toolchains.
//!
//! After pinning a release that has new calls, `RANKLE_UPDATE_CALLS=1 ci/test -E 'binary(standard_calls)'` rewrites it.

use std::collections::BTreeMap;
use std::io::Write;
use std::process::{Command, Stdio};

use rankle::{Call, Config};
use rankle_toolchain::{Located, locate};
use regex::Regex;

const STACKS: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/../stacks");
const HEADERS: [(&str, &[&str]); 2] = [
    (rankle_suites::MPICH, &["mpi.h"]),
    (rankle_suites::OPENMPI, &["mpi.h", "mpi-ext.h", "shmem.h", "shmemx.h"]),
];

const MPI_COLLECTIVES: &str = "(?i)^MPIX?_I?(neighbor_)?(barrier|bcast|(all)?gatherv?|scatterv?|alltoall[vw]?|\
    (all)?reduce|reduce_scatter(_block)?|(ex)?scan|win_(create|allocate(_shared)?)|comm_(i?dup_with_info|accept|\
    connect|spawn(_multiple)?|shrink|i?agree)|intercomm_create_from_groups|\
    file_(set_(size|info|atomicity)|preallocate|seek_shared|i?(read|write)(_at)?_(all|ordered)(_begin)?))(_init)?(_c)?$";
const MPI_QUERIES: &str = "^MPIX?_(Abi_|Get_(count|elements|address|version|library|processor)|Initialized|Finalized|\
    Query_|Is_thread|Error_|Test_cancelled|Status_|Pack|Unpack|Info_get|Group_(size|rank|compare|translate)|Topo_test|\
    Cart(dim)?_(get|rank|coords|shift)|Graph(dims)?_(get|neighbors)|Dist_graph_neighbors|Op_commutative|Attr_get|\
    Comm_(rank|size|compare|test_inter|remote_size|get_(attr|name|parent))|Type_(size|get_|extent|lb|ub)|Win_(get_|sync))";
const SHMEM_COLLECTIVES: &str =
    "broadcast|collect|alltoall|_reduce$|_to_all$|team_(sync|split|destroy)|_sync";
const SHMEM_STATUSES: &str =
    "broadcast|collect|alltoall|_reduce$|ctx_create|team_(sync|split|create_ctx|get_config)";
const SHMEM_QUERIES: &str = "_(my_pe|n_pes|accessible|ptr|query_thread|translate_pe)$|_info_get";

struct Prototype {
    name: String,
    result: String,
    parameters: Vec<String>,
}

/// Compiles each pattern once.
#[derive(Default)]
struct Patterns(std::cell::RefCell<BTreeMap<&'static str, Regex>>);

impl Patterns {
    fn find(&self, pattern: &'static str, text: &str) -> bool {
        self.0.borrow_mut().entry(pattern).or_insert_with(|| Regex::new(pattern).unwrap()).is_match(text)
    }
}

fn prototypes(toolchain: &str, headers: &[&str]) -> Vec<Prototype> {
    let Ok(Located::Ready(toolchain)) = locate(toolchain, &Config::load().unwrap()) else {
        panic!("this test needs `rankle toolchain install {toolchain}`")
    };
    let mut compiler = toolchain.command(&toolchain.mpi.as_ref().unwrap().compiler);
    compiler.args(["-E", "-P", "-D__attribute__(x)=", "-x", "c", "-"]);
    let source = headers.iter().map(|header| format!("#include <{header}>\n")).collect::<String>();
    let text =
        Vec::from_iter(output_of(&mut compiler, &source).split_whitespace().map(String::from)).join(" ");
    let declaration =
        Regex::new(r"^ ?(?:extern )?([\w *]+?) ?\b((?:MPIX?|shmemx?)_\w+) ?\(([^()]*)\) ?$").unwrap();
    let declarations = text.split([';', '}']).filter_map(|statement| declaration.captures(statement));
    let prototype = |found: regex::Captures| Prototype {
        name: found[2].into(),
        result: found[1].into(),
        parameters: found[3].split(',').map(|parameter| parameter.trim().into()).collect(),
    };
    declarations.map(prototype).collect()
}

fn output_of(command: &mut Command, input: &str) -> String {
    let mut child = command.stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().unwrap();
    child.stdin.take().unwrap().write_all(input.as_bytes()).unwrap();
    let output = child.wait_with_output().unwrap();
    assert!(output.status.success());
    String::from_utf8(output.stdout).unwrap()
}

impl Prototype {
    fn is_mpi(&self) -> bool {
        self.name.starts_with("MPI")
    }

    /// Callbacks, clocks and conversions of handles cannot wait, and `inject` cannot forward the widest numbers.
    fn is_listed(&self, patterns: &Patterns) -> bool {
        let is_wide = |text: &String| patterns.find(r"\.\.\.|(long double|_Complex)[^*]*$", text);
        let is_call = self.result == "int"
            && !patterns.find("^MPIX?_[A-Z_]{3,}|_toint$|_c2f$|_f2c$|_fromint$", &self.name);
        !self.result.contains("typedef")
            && (is_call || !self.is_mpi())
            && !self.parameters.iter().chain([&self.result]).any(is_wide)
            && !Call::of_symbol(&self.name).is_some_and(Call::is_described)
    }

    fn kind(&self, patterns: &Patterns) -> String {
        let is = |pattern| patterns.find(pattern, &self.name);
        let flag = self.parameters.iter().position(|it| patterns.find(r"int ?\*\s*(flag|outcount)$", it));
        match flag.filter(|_| is("^MPIX?_(Parrived|Request_get_status_)")) {
            Some(place) => return format!("Poll(Flag({place}))"),
            None if is("^shmem_malloc") => "SymmetricAlloc",
            None if is("^shmem_test_lock") => "Poll(When(0))",
            None if is("^shmem.*_test_any") => "Poll(Unless(-1))",
            None if is("^shmem.*_test(_|$)") => "Poll(Unless(0))",
            None if is("^shmem_signal_fetch|^MPIX_Stream_progress") => "Poll(Unknown)",
            None if is(if self.is_mpi() { MPI_COLLECTIVES } else { SHMEM_COLLECTIVES }) => "Collective",
            None if is(if self.is_mpi() { MPI_QUERIES } else { SHMEM_QUERIES }) => "Query",
            None => "Local",
        }
        .into()
    }

    fn returns(&self, patterns: &Patterns) -> &str {
        match self.result.as_str() {
            // These return an answer.
            _ if patterns.find("^MPIX_(Query_|Request_is_complete)", &self.name) => "Nothing",
            "int" if self.is_mpi() || patterns.find(SHMEM_STATUSES, &self.name) => "Status",
            _ if self.name.starts_with("shmem_malloc") => "Pointer",
            _ => "Nothing",
        }
    }

    fn arguments(&self, patterns: &Patterns) -> String {
        let is_collective = self.kind(patterns) == "Collective";
        let mut roles = Vec::new();
        // A floating-point number goes in a register of its own, and so takes no place.
        for parameter in self.parameters.iter().filter(|it| !patterns.find(r"^(float|double) \w+$", it)) {
            let is = |pattern| patterns.find(pattern, parameter);
            let role = match () {
                () if is(r"^MPI_Comm \w+$") && is_collective => "Comm",
                () if is(r"^MPI_Comm ?\*") && is_collective => "NewComm",
                () if is(r"^MPI_Request ?\* ?\w+$") && patterns.find("^MPI_(File_i|I[a-z])", &self.name) => {
                    "NewRequest"
                }
                () if is("^int (dest|source|pe|target_pe)$")
                    && self.kind(patterns) == "Local"
                    && !is_collective =>
                {
                    "Peer"
                }
                () if is("^int (send)?tag$") && self.is_mpi() => "Tag",
                () if is("^size_t size$") && self.name.starts_with("shmem_malloc") => "Size",
                () if is(r"[*\[]") && !is(r"^const |^void ?\* ?\w*$") && self.is_mpi() => "Output",
                () if is(r"^shmem_(ctx|team)_t ?\*") => "Output",
                () => "Other",
            };
            roles.push(if roles.contains(&role) { "Other" } else { role });
        }
        // All arguments of a call that can fail tell whether it is made again.
        let is_whole = self.is_mpi() && self.kind(patterns) != "Query" && self.parameters != ["void"];
        if !is_whole {
            roles.truncate(roles.iter().rposition(|role| *role != "Other").map_or(0, |last| last + 1));
        }
        roles.join(", ")
    }
}

/// For each stack, the text of its list.
fn lists() -> [(&'static str, String); 2] {
    let (mut calls, patterns) = (BTreeMap::new(), Patterns::default());
    for prototype in HEADERS.iter().flat_map(|(toolchain, headers)| prototypes(toolchain, headers)) {
        calls.entry(prototype.name.clone()).or_insert(prototype);
    }
    [("mpi", "ProfilingName"), ("openshmem", "RemoteWrites")].map(|(stack, property)| {
        let calls =
            calls.values().filter(|call| call.is_mpi() == (stack == "mpi") && call.is_listed(&patterns));
        let lines = String::from_iter(calls.map(|call| {
            let (kind, returns, arguments) =
                (call.kind(&patterns), call.returns(&patterns), call.arguments(&patterns));
            format!("        {:?} {kind}, {returns} [{arguments}];\n", call.name)
        }));
        let text = format!(
            "// The calls that `calls.rs` leaves out, in the order of their names.\n\
             // `harness/cli/tests/standard_calls.rs` derives this file from the headers. Do not edit it.\n\n\
             signatures! {{\n    [{property}] {{\n{lines}    }}\n}}\n"
        );
        (stack, text)
    })
}

#[test]
fn the_lists_have_every_call_of_the_headers() {
    let examples = [r#""MPI_Parrived" Poll(Flag(2)), Status"#, r#""shmem_uint64_wait_until_any" Local"#];
    for ((stack, list), example) in lists().into_iter().zip(examples) {
        let file = format!("{STACKS}/{stack}/standard_calls.rs");
        if std::env::var_os("RANKLE_UPDATE_CALLS").is_some() {
            std::fs::write(&file, &list).unwrap();
        }
        assert!(
            std::fs::read_to_string(&file).unwrap() == list,
            "{file} is out of date; see the top of this test"
        );
        assert!(list.contains(example), "{example}");
    }
}
