//! The README's commands, and the links of the whole manual.

use std::fs;

use crate::support::{Project, Ran, TERRANE, repository};

fn readme() -> String {
    fs::read_to_string(repository().join("README.md")).unwrap()
}

/// The text of each fenced block in a language.
fn blocks<'a>(page: &'a str, language: &'a str) -> impl Iterator<Item = &'a str> {
    page.split("```").skip(1).step_by(2).filter_map(move |block| block.strip_prefix(language)?.strip_prefix('\n'))
}

/// Runs a line as a shell would in a clone, with the program under test for `terrane` and for `cargo run`.
fn run(clone: &Project, line: &str) -> Ran {
    let script = format!("terrane() {{ \"$0\" \"$@\"; }}; {}", line.replace("cargo run -q --", "terrane"));
    Ran::of(clone.program("sh").args(["-c", &script, TERRANE]))
}

fn clone() -> Project {
    let (clone, example) = (Project::new(""), "examples/rounds/main.tf");
    clone.write(example, fs::read(repository().join(example)).unwrap());
    clone
}

#[test]
fn the_transcript_is_what_the_program_prints() {
    let (page, clone) = (readme(), clone());
    let transcript = format!("\n{}", blocks(&page, "console").next().unwrap());
    for step in transcript.split("\n$ ").skip(1) {
        let (command, shown) = step.split_once('\n').unwrap();
        let printed = run(&clone, command).exits(0).stdout;
        let mut rest = printed.as_str();
        for part in shown.split("...\n").map(str::trim) {
            rest = rest.split_once(part).unwrap_or_else(|| panic!("{part:?} is not in its place in:\n{printed}")).1;
        }
    }
}

#[test]
fn each_command_works() {
    let page = readme();
    for line in blocks(&page, "sh").flat_map(str::lines) {
        match line.split_whitespace().collect::<Vec<_>>()[..] {
            ["cargo", "run", ..] => _ = run(&clone(), line).exits(0).says("Apply complete!"),
            // `scripts/full/installed` installs, and `scripts/test` is what runs this test.
            ["cargo", "install", "--locked", "--path", path, ..] | [path @ "scripts/test", ..] => {
                assert!(repository().join(path).exists(), "{line}");
            }
            _ => panic!("this test cannot run {line:?}"),
        }
    }
}

#[test]
fn every_link_in_the_manual_leads_somewhere_and_the_readme_lists_every_page() {
    let pages: Vec<_> = repository().join("docs").read_dir().unwrap().map(|entry| entry.unwrap().path()).collect();
    let pages = pages.into_iter().filter(|page| page.extension().is_some_and(|it| it == "md"));
    for page in pages.chain([repository().join("README.md")]) {
        let name = page.file_name().unwrap().to_string_lossy();
        assert!(name == "README.md" || readme().contains(&format!("(docs/{name})")), "the README lacks {name}");
        let text = fs::read_to_string(&page).unwrap();
        let prose: String = text.split("```").step_by(2).collect();
        for link in prose.split("](").skip(1).filter_map(|rest| rest.split(')').next()).filter(|it| !it.contains(':')) {
            let (file, heading) = link.split_once('#').unwrap_or((link, ""));
            let target = if file.is_empty() { page.clone() } else { page.with_file_name(file) };
            assert!(target.exists(), "{name} links to {link}");
            let has_heading =
                || fs::read_to_string(&target).unwrap().lines().filter_map(anchor).any(|it| it == heading);
            assert!(heading.is_empty() || has_heading(), "{name} links to {link}");
        }
    }
}

/// The name by which GitHub links to a heading.
fn anchor(line: &str) -> Option<String> {
    let title = line.strip_prefix('#')?.trim_start_matches('#').trim().to_lowercase().replace(' ', "-");
    Some(title.replace(|c: char| !c.is_alphanumeric() && c != '-' && c != '_', ""))
}
