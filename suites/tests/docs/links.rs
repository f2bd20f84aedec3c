//! Every relative link in the Markdown files leads to a file, and to a heading in it.

use std::fs;
use std::path::{Path, PathBuf};

use pulldown_cmark::{Event, Options, Parser, Tag, TagEnd};
use walkdir::WalkDir;

fn parse(markdown: &str) -> Parser<'_> {
    Parser::new_ext(markdown, Options::ENABLE_TABLES)
}

/// The anchors that GitHub and GitLab give the headings of a page.
fn anchors(markdown: &str) -> Vec<String> {
    let (mut anchors, mut text) = (Vec::new(), String::new());
    for event in parse(markdown) {
        match event {
            Event::Start(Tag::Heading { .. }) => text.clear(),
            Event::Text(part) | Event::Code(part) => text += &part,
            Event::End(TagEnd::Heading(_)) => {
                text.retain(|it| it.is_alphanumeric() || " -_".contains(it));
                anchors.push(text.to_lowercase().replace(' ', "-"));
            }
            _ => {}
        }
    }
    anchors
}

fn resolves(page: &Path, link: &str) -> bool {
    let (file, anchor) = link.split_once('#').unwrap_or((link, ""));
    let target = if file.is_empty() { page.to_owned() } else { page.with_file_name(file) };
    let has_anchor = |markdown: String| anchors(&markdown).iter().any(|it| it == anchor);
    if anchor.is_empty() { target.exists() } else { fs::read_to_string(target).is_ok_and(has_anchor) }
}

fn broken_links(page: &Path) -> Vec<String> {
    let markdown = fs::read_to_string(page).unwrap();
    let links = parse(&markdown).filter_map(|event| match event {
        Event::Start(Tag::Link { dest_url, .. } | Tag::Image { dest_url, .. }) => {
            Some(dest_url.into_string())
        }
        _ => None,
    });
    links.filter(|link| !link.contains("://") && !resolves(page, link)).collect()
}

/// The pages at the top and in the folders of sources. Other folders may hold builds and results.
fn pages() -> Vec<PathBuf> {
    let root = Path::new(env!("CARGO_MANIFEST_DIR")).parent().unwrap();
    let folders = ["ci", "containers", "docs", "harness", "suites"].map(|it| WalkDir::new(root.join(it)));
    let walks = folders.into_iter().chain([WalkDir::new(root).max_depth(1)]);
    let entries =
        walks.flat_map(|walk| walk.into_iter().filter_entry(|it| it.file_name() != "rankle-results"));
    let files = entries.map(|entry| entry.unwrap().into_path());
    files.filter(|file| file.extension().is_some_and(|it| it == "md")).collect()
}

#[test]
fn every_relative_link_resolves() {
    let pages = pages();
    assert!(pages.iter().any(|page| page.ends_with("docs/reference/verdicts.md")));
    let broken = pages.iter().map(|page| (page, broken_links(page))).filter(|(_, links)| !links.is_empty());
    assert_eq!(Vec::from_iter(broken), []);
}

#[test]
fn a_missing_file_or_heading_is_a_broken_link() {
    let folder = tempfile::tempdir().unwrap();
    let page = folder.path().join("page.md");
    let links = "[a](#a-sites-own-prefix) [b](page.md#comment) [c](gone.md) [d](page.md)";
    fs::write(&page, format!("# A site's own `prefix`\n```sh\n# comment\n```\n{links}")).unwrap();
    assert_eq!(broken_links(&page), ["page.md#comment", "gone.md"]);
}
