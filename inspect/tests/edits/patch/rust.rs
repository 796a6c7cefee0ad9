use super::Project;

const SOURCE: &str = "#[repr(C)]
pub struct Entry {
    pub valid: bool,
    /// The key.
    pub key: u64, // never zero
    pub hits: [u64; 4],
    #[allow(dead_code)]
    dirty: bool
}
pub fn keep(_: &Entry) {}
";

#[test]
fn fields_move_with_their_attributes_and_commas() {
    let (text, _) = Project::new("entry.rs", SOURCE).patch("Entry", "Entry", 48);
    let moved =
        "    pub valid: bool,\n    #[allow(dead_code)]\n    dirty: bool,\n    /// The key.\n";
    assert!(text.contains(moved));
}

#[test]
fn every_kind_of_edit_is_written() {
    let project = Project::new("entry.rs", SOURCE);
    let plan = "type = 'Entry'
[[step]]
retype.key = 'u32'
add.count = 'u16'
outline = { pointer = 'cold', name = 'Cold', populated = 0.1, members = ['hits'] }
[[step]]
union.live = ['key']
union.free = ['count', 'dirty']
";
    project.folder.write("plan.toml", plan);
    insta::assert_snapshot!(project.patch("plan.toml", "Entry", 16).0);
}

#[test]
fn an_order_that_rustc_picks_and_a_changed_source_are_refused() {
    let project = Project::new("entry.rs", SOURCE.replace("#[repr(C)]\n", ""));
    project.ask("Entry").fails_with("entry.rs:1: entry::Entry is not repr(C)");
    project.patch("Entry --remove key", "Entry", 40);
    project.folder.write("entry.rs", SOURCE);
    project.ask("Entry").fails_with("entry.rs:5: the source no longer matches");
}
