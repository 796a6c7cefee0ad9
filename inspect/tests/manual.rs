//! Every command is documented: in its help, in a manual page and in the completions.

use std::process::Command;

fn layout(args: &[&str]) -> String {
    let output = Command::new(env!("CARGO_BIN_EXE_layout")).args(args).output().unwrap();
    assert!(output.status.success(), "{args:?}: {}", String::from_utf8_lossy(&output.stderr));
    String::from_utf8(output.stdout).unwrap()
}

fn commands() -> Vec<String> {
    let help = layout(&["--help"]);
    let listed = help.lines().skip_while(|line| *line != "Commands:").skip(1);
    let names =
        listed.take_while(|line| !line.is_empty()).filter_map(|line| line[2..].split(' ').next());
    let names: Vec<String> =
        names.filter(|name| !["", "help"].contains(name)).map(str::to_owned).collect();
    assert!(names.iter().any(|name| name == "contexts"), "{help}");
    names
}

#[test]
fn every_command_has_examples_in_its_help_and_its_page() {
    let folder = tempfile::tempdir().unwrap();
    layout(&["man", "--dir", folder.path().to_str().unwrap()]);
    let page = |name: &str| std::fs::read_to_string(folder.path().join(name)).unwrap();
    assert_eq!(page("layout.1"), layout(&["man"]));
    for command in commands() {
        let example = format!("layout {command} ");
        let has_example = |text: String, heading| {
            text.split_once(heading).is_some_and(|(_, below)| below.contains(&example))
        };
        assert!(has_example(layout(&[&command, "--help"]), "Examples:"), "{command}");
        assert!(has_example(page(&format!("layout-{command}.1")), ".SH EXAMPLES"), "{command}");
    }
}

#[test]
fn every_shell_completes_the_commands_and_their_flags() {
    for shell in ["bash", "zsh", "fish", "powershell", "elvish"] {
        let script = layout(&["completions", shell]);
        assert!(commands().iter().all(|command| script.contains(command)), "{shell}");
        assert!(script.contains("baseline-pid"), "{shell}");
    }
}
