//! The README's commands, and the links of the whole manual.

use std::fs;

use crate::support::repository;

fn readme() -> String {
    fs::read_to_string(repository().join("README.md")).unwrap()
}

#[test]
fn the_transcript_is_what_the_program_prints() {
    crate::transcript::run("README.md");
}

#[test]
fn each_command_names_what_is_there() {
    let page = readme();
    let scripts = page.split("```sh\n").skip(1).filter_map(|rest| rest.split("```").next());
    for line in scripts.flat_map(str::lines) {
        match line.split_whitespace().collect::<Vec<_>>()[..] {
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
