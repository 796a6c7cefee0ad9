//! The page of `layout advise`.

use std::io::{BufRead, BufReader};
use std::process::{Command, Stdio};

use serde_json::json;

use crate::chromium::{Scheme, ask};
use crate::page;

fn inventory_page() -> String {
    let folder = tempfile::tempdir().unwrap();
    let program = folder.path().join("inventory");
    let source = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/cases/census/inventory.c");
    assert!(
        Command::new("cc").args(["-g", source, "-o"]).arg(&program).status().unwrap().success()
    );
    let mut child =
        Command::new(program).stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().unwrap();
    BufReader::new(child.stdout.as_mut().unwrap()).read_line(&mut String::new()).unwrap();
    let page = page(&[], &format!("advise --pid {}", child.id()));
    child.wait().unwrap();
    page
}

#[test]
#[ignore = "needs Chromium"]
fn each_row_links_to_its_steps_whose_parts_look_different() {
    let probe = "
        const look = (each) => ['color', 'fontWeight'].map((key) => getComputedStyle(each)[key]).join();
        const target = (row) => all(row.querySelector('a').hash)[0];
        return [
            all('tbody tr').map((row) => [row.firstChild.textContent, target(row).textContent.split(':')[0]]),
            all('.step').map((step) => new Set([...step.querySelectorAll('h3, p')].map(look)).size),
        ];";
    let rows = ["tax_table", "label", "item", "char"].map(|name| [name, name]);
    let page = inventory_page();
    for scheme in [Scheme::Light, Scheme::Dark] {
        assert_eq!(ask(&page, scheme, probe), json!([rows, vec![3; 6]]));
    }
}
