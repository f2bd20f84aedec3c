//! Builds small fat binaries.

pub struct Section {
    pub name: String,
    pub kind: u32,
    pub link: u32,
    pub data: Vec<u8>,
}

pub fn section(name: &str, data: Vec<u8>) -> Section {
    Section { name: name.into(), kind: 1, link: 0, data }
}

/// Packs `(value, width)` pairs as little-endian integers.
pub fn pack(fields: &[(usize, usize)]) -> Vec<u8> {
    let field = |&(value, width): &(usize, usize)| (value as u128).to_le_bytes()[..width].to_vec();
    fields.iter().flat_map(field).collect()
}

pub fn elf(machine: usize, mut sections: Vec<Section>) -> Vec<u8> {
    sections.push(Section { kind: 3, ..section(".shstrtab", vec![]) });
    let names: String = sections.iter().map(|s| format!("{}\0", s.name)).collect();
    sections.last_mut().unwrap().data = format!("\0{names}").into_bytes();
    let (mut body, mut table, mut name) = (vec![], vec![0; 64], 1);
    for s in &sections {
        table.extend(pack(&[(name, 4), (s.kind as usize, 4), (0, 16), (64 + body.len(), 8)]));
        table.extend(pack(&[(s.data.len(), 8), (s.link as usize, 8), (1, 8), (24, 8)]));
        name += s.name.len() + 1;
        body.extend(&s.data);
    }
    let count = sections.len();
    [
        b"\x7fELF\x02\x01\x01\0\0\0\0\0\0\0\0\0".to_vec(),
        pack(&[(3, 2), (machine, 2), (1, 4), (0, 16), (64 + body.len(), 8), (0, 4)]),
        pack(&[(64, 2), (0, 4), (64, 2), (count + 1, 2), (count, 2)]),
        body,
        table,
    ]
    .concat()
}

/// Sections 1 and 2, from symbols given as `(name, type, other, section, size)`.
pub fn symbol_table(kind: u32, symbols: &[(String, usize, usize, usize, usize)]) -> Vec<Section> {
    let (mut names, mut table) = (vec![0], vec![0; 24]);
    for &(ref name, kind, other, index, size) in symbols {
        table.extend(pack(&[(names.len(), 4), (0x10 | kind, 1), (other, 1), (index, 2)]));
        table.extend(pack(&[(0, 8), (size, 8)]));
        names.extend(name.bytes().chain([0]));
    }
    vec![
        Section { kind: 3, ..section(".strtab", names) },
        Section { kind, link: 1, ..section(".symtab", table) },
    ]
}

/// A cubin with these kernels, a device function of 50 bytes, and 24 bytes of data.
pub fn cubin(kernels: &[(&str, usize)]) -> Vec<u8> {
    let functions = || kernels.iter().chain(&[("helper", 50)]).enumerate();
    let entry = |index| if index < kernels.len() { 0x10 } else { 0 };
    let mut symbols: Vec<_> = functions()
        .map(|(index, &(name, size))| (name.to_owned(), 2, entry(index), 3 + index, size))
        .collect();
    symbols.push(("undefined_kernel".into(), 2, 0x10, 0, 0));
    let mut sections = symbol_table(2, &symbols);
    let text = |(_, &(name, size)): (_, &(&str, _))| section(&format!(".text.{name}"), vec![7; size]);
    sections.extend(functions().map(text));
    sections.push(section(".nv.constant3", vec![1; 16]));
    sections.push(section(".nv.global.init", vec![1; 8]));
    sections.push(section(".nv.info", vec![1; 99]));
    elf(190, sections)
}

pub fn entry(kind: usize, sm: usize, flags: usize, stored: &[u8], unpacked: usize) -> Vec<u8> {
    let padded = stored.len().next_multiple_of(8);
    let mut entry = pack(&[(kind, 2), (0x101, 2), (72, 4), (padded, 8), (stored.len(), 12)]);
    entry.extend(pack(&[(sm, 12), (flags | 0x11, 16), (unpacked, 16)]));
    entry.extend(stored);
    entry.resize(72 + padded, 0);
    entry
}

pub fn plain_cubin(sm: usize, kernels: &[(&str, usize)]) -> Vec<u8> {
    entry(2, sm, 0, &cubin(kernels), 0)
}

pub fn container(entries: &[Vec<u8>]) -> Vec<u8> {
    let entries = entries.concat();
    [pack(&[(0xBA55_ED50, 4), (1, 2), (16, 2), (entries.len(), 8)]), entries].concat()
}

pub fn cuda_library(containers: &[Vec<u8>]) -> Vec<u8> {
    let relocatable = container(&[plain_cubin(35, &[("never_loaded", 10)])]);
    let sections = vec![section("__nv_relfatbin", relocatable), section(".nv_fatbin", containers.concat())];
    elf(62, sections)
}
