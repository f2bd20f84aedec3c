//! The decoder against `llvm-objdump`: the length, name, operands and modifiers of each instruction.

use std::collections::{BTreeMap, BTreeSet, HashSet};
use std::fs::File;
use std::io::{BufRead, BufReader, Seek, SeekFrom};
use std::path::Path;
use std::process::{Command, Stdio};

use object::{Object, ObjectSection};
use rankle_code_object::Image;
use rankle_gfx90a::decode;
use rankle_kernels::float::{Format, Rounding};

use crate::llvm;

/// Modifiers that say what is so anyway, or that only concern caches.
const IGNORED: [&str; 6] =
    ["dst_sel:DWORD", "src0_sel:DWORD", "src1_sel:DWORD", "dst_unused:UNUSED_PAD", "slc", "scc"];

/// The interpreter keeps nothing of these instructions' operands but their effect.
const OPAQUE: [&str; 6] =
    ["s_waitcnt", "s_sendmsg", "s_getreg_b32", "s_setreg_imm32_b32", "s_set_gpr_idx_on", "ds_swizzle_b32"];

#[derive(Default)]
struct Comparison {
    instructions: usize,
    encodings: HashSet<Vec<u32>>,
    agreed: BTreeSet<String>,
    /// An example for each name.
    lacking: BTreeMap<String, String>,
    different: BTreeMap<String, String>,
}

impl Comparison {
    /// Takes lines such as `v_mov_b32_e32 v6, 0 // 000000038F14: 7E0C0280`.
    fn of(listing: impl BufRead) -> Self {
        let (mut comparison, mut is_second_word) = (Self::default(), false);
        for line in listing.lines().map(Result::unwrap) {
            let Some((text, (_, words))) =
                line.split_once("//").and_then(|(text, rest)| Some((text, rest.split_once(':')?)))
            else {
                continue;
            };
            let words =
                Vec::from_iter(words.split_whitespace().map_while(|word| u32::from_str_radix(word, 16).ok()));
            // Some releases of LLVM cannot read the `buffer_wbl2` that others write, and then misread its second word.
            let is_unread = text.trim_start().starts_with('.');
            let is_invalid = text.contains("/*");
            if !std::mem::replace(&mut is_second_word, is_unread && words[0] >> 30 == 3)
                && !is_unread
                && !is_invalid
            {
                comparison.instructions += 1;
                if comparison.encodings.insert(words.clone()) {
                    comparison.add(text.trim(), &words);
                }
            }
        }
        comparison
    }

    fn add(&mut self, text: &str, words: &[u32]) {
        let theirs = tokens(text);
        let name = theirs[0].clone();
        let Some(instruction) = decode([words[0], words.get(1).copied().unwrap_or(0)]) else {
            self.lacking.insert(name, text.into());
            return;
        };
        let ours = tokens(&instruction.to_string());
        let is_same = ours.len() == theirs.len()
            && ours.iter().zip(&theirs).all(|(ours, theirs)| agree(&name, ours, theirs));
        if instruction.bytes() == 4 * words.len() && ours[0] == name && (is_same || OPAQUE.contains(&&*name))
        {
            self.agreed.insert(name);
        } else {
            self.different.insert(name, format!("{words:08X?} is `{text}`, not `{instruction}`"));
        }
    }
}

fn tokens(text: &str) -> Vec<String> {
    let (name, operands) = text.split_once(' ').unwrap_or((text, ""));
    let name =
        ["_e32", "_e64", "_sdwa", "_dpp"].iter().fold(name, |name, suffix| name.trim_end_matches(suffix));
    let is_unused_by_move = |token: &str| name == "v_pk_mov_b32" && token.contains("_hi:");
    let is_ignored = |token: &&str| {
        IGNORED.contains(token) || is_unused_by_move(token) || *token == "glc" && !name.contains("atomic")
    };
    let operands = operands
        .split_whitespace()
        .map(|token| token.trim_end_matches(','))
        .filter(|token| !is_ignored(token));
    [name].into_iter().chain(operands).map(String::from).collect()
}

fn agree(name: &str, ours: &str, theirs: &str) -> bool {
    let hex = |token: &str| u64::from_str_radix(token.strip_prefix("0x")?, 16).ok();
    if ours == theirs {
        true
    } else if let Some(pattern) = ours.strip_prefix("dpp:") {
        hex(pattern) == dpp_pattern(theirs)
    } else if let Some((key, bytes)) =
        ours.split_once(':').filter(|(key, _)| matches!(*key, "offset0" | "offset1"))
    {
        let unit = if name.ends_with("b64") { 8 } else { 4 } * if name.contains("st64") { 64 } else { 1 };
        theirs == format!("{key}:{}", bytes.parse::<u32>().unwrap() / unit)
    } else if let Some(ours) = ours.strip_prefix('-') {
        let negated = theirs.strip_prefix('-').or_else(|| theirs.strip_prefix("neg(")?.strip_suffix(')'));
        negated.is_some_and(|theirs| agree(name, ours, theirs))
    } else if let Some((start, end)) =
        [("|", "|"), ("sext(", ")")].into_iter().find(|(start, _)| ours.starts_with(start))
    {
        let inner = |token: &str| Some(token.strip_prefix(start)?.strip_suffix(end)?.to_owned());
        inner(ours).zip(inner(theirs)).is_some_and(|(ours, theirs)| agree(name, &ours, &theirs))
    } else {
        hex(ours).is_some_and(|bits| meanings(name, theirs).contains(&bits))
    }
}

/// The bits that LLVM's text of a constant can stand for. It does not say how wide the operand is.
fn meanings(name: &str, token: &str) -> Vec<u64> {
    let (sign, digits) = token.strip_prefix('-').map_or((1, token), |digits| (-1, digits));
    let integer =
        digits.strip_prefix("0x").map_or_else(|| digits.parse(), |digits| i128::from_str_radix(digits, 16));
    match (token, integer.map(|magnitude| (sign * magnitude) as u64), token.parse()) {
        ("src_shared_base", ..) => vec![0, 1 << 48],
        ("src_private_base", ..) => vec![0, 2 << 48],
        ("0.15915494309189532", ..) => vec![0x3fc4_5f30_6dc9_c882],
        (_, Ok(value), _) => {
            let mut all = vec![value, value & 0xffff_ffff, value & 0xffff];
            all.extend(name.starts_with("s_").then_some(u64::from(value as i16 as u32)));
            all.extend(name.contains("f64").then_some(value << 32));
            all.extend(name.contains("i64").then_some(value as i32 as u64));
            all
        }
        (_, _, Ok(value)) => {
            [Format::F16, Format::F32, Format::F64].map(|it| it.encode(value, Rounding::Nearest)).into()
        }
        _ => Vec::new(),
    }
}

fn dpp_pattern(token: &str) -> Option<u64> {
    let (name, value) = token.split_once(':').unwrap_or((token, "0"));
    let numbers = value.trim_matches(['[', ']']).rsplit(',').map(|number| number.parse::<u64>().unwrap());
    let number = numbers.fold(0, |all, number| all << 2 | number);
    let starts = [
        ("quad_perm", 0),
        ("row_shl", 0x100),
        ("row_shr", 0x110),
        ("row_ror", 0x120),
        ("wave_shl", 0x12f),
        ("wave_rol", 0x133),
        ("wave_shr", 0x137),
        ("wave_ror", 0x13b),
        ("row_mirror", 0x140),
        ("row_half_mirror", 0x141),
        ("row_newbcast", 0x150),
    ];
    let start = starts.iter().find(|start| start.0 == name).map(|start| start.1 + number);
    start.or((name == "row_bcast").then_some(0x142 + number / 16))
}

fn compare_with_objdump(path: &Path) -> Comparison {
    let mut objdump =
        Command::new("llvm-objdump").arg("-d").arg(path).stdout(Stdio::piped()).spawn().unwrap();
    let comparison = Comparison::of(BufReader::new(objdump.stdout.take().unwrap()));
    assert!(objdump.wait().unwrap().success());
    comparison
}

/// Each form is the first word without its opcode, the second word, where the opcode begins, and how many there are.
#[test]
fn every_opcode_is_decoded_as_llvm_does_or_not_at_all() {
    let mut forms = vec![
        // SOP2, SOPK, SOP1, SOPC, SOPP and SMEM.
        (0x8004_c206, 0, 23, 96),
        (0x8004_08ff, 0x8765_4321_u32, 23, 96),
        (0xb004_fffe, 0, 23, 22),
        (0xbe84_0006, 0, 8, 64),
        (0xbe84_0000, 0, 8, 64),
        (0xbe80_0006, 0, 8, 64),
        (0xbf00_0806, 0, 16, 20),
        (0xbf80_0000, 0, 16, 32),
        (0xbf90_0001, 0, 16, 1),
        (0xbf84_fff0, 0, 16, 4),
        (0xc002_0403, 0x1f_fff0, 18, 8),
        (0xc000_0403, 9, 18, 8),
        (0xc000_0100, 0, 18, 40),
    ];
    // VOP2, VOP1 and VOPC: with a register, constants, SDWA and DPP.
    let sources = [
        (0x106, 0),
        (0xf2, 0),
        (0xc1, 0),
        (0xff, 0x4321),
        (0xf9, 0x0501_1406),
        (0xf9, 0x0604_0d06),
        (0xf9, 0x0029_0606),
        (0xf9, 0x1685_0006),
        (0xfa, 0xff01_1206),
        (0xfa, 0xa508_1b06),
        (0xfa, 0xff01_4206),
    ];
    for (source, second) in sources {
        forms.extend(
            [(0x0004_1000, 25, 62), (0x7e04_0000, 9, 96), (0x7c00_1000, 17, 256)]
                .map(|(first, lowest, count)| (first | source, second, lowest, count)),
        );
    }
    forms.push((0x0204_10fa, 0xff61_4206, 25, 1));
    // VOP3 and VOP3P, with one to three sources and some modifiers.
    for second in [0x106, 0x2_1106, 0x42a_1106, 0x32_1106, 0x442a_1106, 0x2001_e906] {
        for modifiers in [0, 0x200, 0x5000, 0x8000] {
            forms.extend([
                (0xd000_0002 | modifiers, second, 16, 0x2b0),
                (0xd380_0002 | modifiers, second, 16, 96),
            ]);
            forms.push((0xd380_4002 | modifiers, second | 0x1800_0000, 16, 96));
        }
    }
    // DS, FLAT in its three segments, and MUBUF.
    for second in [0x0200_0006, 0x0806, 0x0a_0806, 0x0200_0806, 0x020a_0806] {
        forms.extend([(0xd800_0503, second, 17, 256), (0xda00_0000, second, 17, 256)]);
    }
    for (first, base) in [(0xdc00_0008, 0), (0xdc00_9ff8, 0x7f), (0xdc00_8008, 0x84), (0xdc00_4008, 0x7f)] {
        for (returns, registers) in [(0, 0x0200_0006), (0, 0x0806), (1, 0x0200_0806)] {
            forms.push((first | returns << 16, registers | base << 16, 18, 112));
        }
    }
    forms.extend([
        (0xe000_1008, 0x2001_0806, 18, 112),
        (0xe000_4000, 0x8001_0800, 18, 112),
        (0xe000_0000, 0, 18, 64),
    ]);

    let words = forms.iter().flat_map(|&(first, second, lowest, count): &(u32, u32, u32, u32)| {
        (0..count).map(move |opcode| (first | opcode << lowest, second))
    });
    // What LLVM makes of words that the decoder refuses is of no concern. Padding lets it find each start.
    let text = String::from_iter(words.filter_map(|(first, second)| {
        let is_long = decode([first, second])?.bytes() == 8;
        Some(format!(
            ".long {first}, {}, 0xbf800000, 0xbf800000\n",
            if is_long { second } else { 0xbf80_0000 }
        ))
    }));
    let file = tempfile::NamedTempFile::new().unwrap();
    std::fs::write(&file, llvm::assemble(&text)).unwrap();
    let Comparison { agreed, different, .. } = compare_with_objdump(file.path());
    assert!(different.is_empty(), "{different:#?}");
    assert!(agreed.len() > 850, "only {} opcodes were compared", agreed.len());
}

/// `ci/check-decoder` runs this on RCCL.
#[test]
#[ignore = "needs a HIP library, which RANKLE_HIP_LIBRARY names"]
fn all_code_of_a_library_is_decoded_as_llvm_does() {
    let library = File::open(std::env::var_os("RANKLE_HIP_LIBRARY").unwrap()).unwrap();
    // SAFETY: nothing changes the library while the test runs.
    let library = unsafe { memmap2::Mmap::map(&library) }.unwrap();
    let bundle =
        object::File::parse(&*library).unwrap().section_by_name(".hip_fatbin").unwrap().data().unwrap();
    // SAFETY: the section holds the whole bundle.
    let image = unsafe { Image::in_library(bundle.as_ptr() as usize) }.for_gfx90a().unwrap();
    let ((mut source, start), mut copy) = (image.file().unwrap(), tempfile::NamedTempFile::new().unwrap());
    source.seek(SeekFrom::Start(start)).and_then(|_| std::io::copy(&mut source, &mut copy)).unwrap();

    let Comparison { instructions, encodings, agreed, lacking, different } =
        compare_with_objdump(copy.path());
    assert!(
        lacking.is_empty() && different.is_empty(),
        "not decoded: {lacking:#?}\ndifferent: {different:#?}"
    );
    assert!(instructions > 0);
    println!(
        "{instructions} instructions agree, with {} encodings of {} opcodes",
        encodings.len(),
        agreed.len()
    );
}
