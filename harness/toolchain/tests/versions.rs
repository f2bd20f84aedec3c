//! The order of versions, and what ranges hold.

use rankle_toolchain::{Version, VersionRange};
use rstest::rstest;

fn version(text: &str) -> Version {
    text.parse().unwrap()
}

#[test]
fn versions_sort_as_their_vendors_release_them() {
    let ascending = [
        "1.9",
        "1.14.1.dev0",
        "1.14.1rc2",
        "1.14.1",
        "1.14.1.post2",
        "1.14.1.post10",
        "1.14.1.1",
        "5.0.9",
        "5.0.11",
        "8.2.RC1.alpha002",
        "8.2.RC1",
        "8.2.RC2",
        "8.2.0",
    ];
    for pair in ascending.windows(2) {
        assert!(version(pair[0]) < version(pair[1]), "{pair:?}");
    }
    assert_eq!(version("4.1"), version("4.1.0"));
    assert_eq!(version("8.2.RC1"), version("8.2rc1"));
    assert_eq!(serde_json::to_string(&version("8.2.RC1")).unwrap(), r#""8.2.RC1""#);
}

#[rstest]
#[case("..", &["0", "99.1"], &[])]
#[case("4.1", &["4.1", "4.1.6", "4.1.0rc1"], &["4.10", "4.0.9", "4.2"])]
#[case("4.1..5", &["4.1.0", "4.9"], &["4.0.9", "5.0.0", "5.0.0rc1"])]
#[case("..=5.0.5", &["4", "5.0.5", "5.0.5.post1"], &["5.0.6", "5.0.50"])]
#[case("1.21..", &["1.21.0", "2"], &["1.20.1", "1.3"])]
#[case("8.2.RC1", &["8.2.RC1", "8.2.RC1.alpha002"], &["8.2.RC2", "8.2.0"])]
#[case("4.1..=4.1.0", &["4.1.0"], &["4.1.1"])]
fn a_range_holds_whole_series(#[case] text: &str, #[case] inside: &[&str], #[case] outside: &[&str]) {
    let range: VersionRange = text.parse().unwrap();
    assert_eq!(range.to_string(), text);
    for (versions, expected) in [(inside, true), (outside, false)] {
        for one in versions {
            assert_eq!(range.contains(&version(one)), expected, "{one}");
        }
    }
}

#[rstest]
fn nonsense_is_refused(
    #[values("", "v5", "4.x", "4.*", "5..4", "5..5", "..=", "1...2", ">=4", "4/1", "99999999999999999999")]
    text: &str,
) {
    assert!(text.parse::<VersionRange>().is_err());
    assert!(text.parse::<Version>().is_err());
}
