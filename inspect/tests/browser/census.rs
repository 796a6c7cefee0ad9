//! The census's page, and what its tables and maps share with other pages.

use std::io::{BufRead, BufReader};
use std::process::{Command, Stdio};

use serde_json::{Value, json};

use crate::chromium::{Scheme, ask};
use crate::reading::on_a_phone;
use crate::{examine, page};

const LONG_NAME: &str = "warehouse::inventory::Shelf<warehouse::inventory::Crate<warehouse::inventory::Crate<warehouse::inventory::Parcel> >, warehouse::inventory::Parcel>";

const PROGRAM: &str = "
#include <stdio.h>
namespace warehouse::inventory {
struct Parcel { long weight, unused; int spare; };
template <class T> struct Crate { T *content_of_this_crate_under_a_name_that_wraps; long id; };
template <class A, class B> struct Shelf { A *crate; B *parcel; long id; };
}
using namespace warehouse::inventory;
Shelf<Crate<Crate<Parcel>>, Parcel> *shelves[2000];
int main() {
    long id = 0;
    for (auto &shelf : shelves)
        shelf = new Shelf<Crate<Crate<Parcel>>, Parcel>{new Crate<Crate<Parcel>>{new Crate<Parcel>{new Parcel{++id}}}, new Parcel{id}};
    puts(\"ready\"), fflush(stdout);
    return getchar();
}";

fn census_page() -> String {
    let folder = tempfile::tempdir().unwrap();
    std::fs::write(folder.path().join("store.cpp"), PROGRAM).unwrap();
    let mut compiler = Command::new("c++");
    assert!(
        compiler
            .current_dir(&folder)
            .args(["-std=c++17", "-g", "store.cpp"])
            .status()
            .unwrap()
            .success()
    );
    let mut program = Command::new(folder.path().join("a.out"));
    let mut child = program.stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().unwrap();
    BufReader::new(child.stdout.as_mut().unwrap()).read_line(&mut String::new()).unwrap();
    let page =
        page(&[], &format!("census --pid {} --retained --duplicates --type Parcel", child.id()));
    drop(child.stdin.take());
    child.wait().unwrap();
    page
}

/// `probe` has the page as `page`, and `within` for its elements.
fn ask_phone(page: &str, probe: &str) -> Value {
    let probe = format!(
        "const page = all('iframe')[0].contentDocument;
         const within = (selector) => [...page.querySelectorAll(selector)]; {probe}"
    );
    ask(&format!("<html><head></head><body>{}", on_a_phone(page)), Scheme::Light, &probe)
}

#[test]
#[ignore = "needs Chromium"]
fn a_census_opens_with_resident_memory_and_keeps_long_names_at_hand() {
    let probe = "
        const [whole, live] = [all('.shares .whole')[0], all('.shares .solid')[0]];
        const stated = parseFloat(all('.shares figcaption > span')[0].textContent.split('(')[1]);
        const name = all('td details').find((it) => it.firstChild.textContent.startsWith('Shelf<'));
        const closed = name.innerText;
        name.firstChild.click();
        const members = all('.table:has(input)')[0];
        members.querySelectorAll('th button')[4].click();
        members.querySelectorAll('th button')[4].click();
        return {
            first: whole.offsetTop < all('.summary')[0].offsetTop,
            to_scale: Math.abs(100 * live.offsetWidth / whole.offsetWidth - stated) < 1,
            names: [closed, name.innerText.split('\\n')[1]],
            scrolled: all('.table').filter((it) => it.scrollWidth > it.clientWidth).length,
            labels: all('.levels b').map((it) => it.textContent.split(':')[0]).filter((it) => it.length < 9).sort(),
            says_used: /\\bused/.test(all('.icicle')[0].innerText),
            never_set: document.body.innerText.match(/Never set.*/)[0],
            smallest_member: members.querySelector('td').textContent,
        };";
    let expected = json!({
        "first": true,
        "to_scale": true,
        "names": ["Shelf<Crate<Crate<Parcel> >, Parcel>", LONG_NAME],
        "scrolled": 0,
        "labels": [".crate", ".parcel", "shelves"],
        "says_used": false,
        "never_set": "Never set: 2 of its 3 members, with 12 bytes.",
        "smallest_member": "spare",
    });
    assert_eq!(examine(&census_page(), probe), expected);
}

#[test]
#[ignore = "needs Chromium"]
fn on_a_phone_a_holder_wraps_beside_its_arrow() {
    let probe = "
        const branches = within('.tree .nested').map((branch) => {
            const label = page.createRange();
            label.selectNodeContents(branch.querySelector('summary') ?? branch.lastChild);
            const arrow = branch.firstChild.getBoundingClientRect();
            const lines = [...label.getClientRects()];
            return { wraps: lines.length > 1, isBeside: lines.every((line) => line.left >= arrow.right - 1) };
        });
        return [branches.some((it) => it.wraps), branches.every((it) => it.isBeside), page.documentElement.scrollWidth <= 390];";
    assert_eq!(ask_phone(&census_page(), probe), json!([true, true, true]));
}

#[test]
#[ignore = "needs Chromium"]
fn a_list_shows_that_it_sorts_and_obeys_a_filter_that_the_browser_restores() {
    let page =
        page(&[("two.c", "struct apple { int a; } a; struct pear { long b; } b;")], "list two.c");
    let probe = "
        all('input')[0].value = 'pear';
        window.setTimeout = (later) => later();
        dispatchEvent(new PageTransitionEvent('pageshow'));
        return [
            all('tbody tr').map((row) => row.lastChild.textContent),
            all('th button').every((it) => getComputedStyle(it, '::after').content.includes('⇅')),
        ];";
    assert_eq!(ask(&page, Scheme::Light, probe), json!([["pear"], true]));
}

#[test]
#[ignore = "needs Chromium"]
fn on_a_phone_a_large_map_takes_few_screens_and_cuts_names_with_an_ellipsis() {
    let members: String = (0..200)
        .map(|it| format!("long a_member_with_a_long_name_{it}; int b{it}, c{it};"))
        .collect();
    let source = format!("struct Large {{ {members} }} large;");
    let probe = "
        const names = within('.line .member span');
        const cut = names.filter((it) => it.scrollHeight > it.clientHeight + 1);
        const isMarked = (it) => getComputedStyle(it).textOverflow === 'ellipsis' && getComputedStyle(it).whiteSpace === 'nowrap';
        return [names.length, within('.byte-map')[0].offsetHeight < 7 * 800, cut.length, cut.every(isMarked)];";
    let page = page(&[("large.c", &source)], "inspect large.c Large");
    assert_eq!(ask_phone(&page, probe), json!([600, true, 200, true]));
}
