//! Finds the advice in the source, and requires that a page follows each piece, or that `unfollowed.txt` says why not.

use std::path::{Path, PathBuf};

use regex::Regex;

use super::{PAGES, directive};
use crate::support::repository;

/// A string in the source that names a command or a flag to use.
struct Advice {
    place: String,
    text: String,
}

fn files(directory: &Path) -> Vec<PathBuf> {
    let entries = directory.read_dir().unwrap().map(|entry| entry.unwrap().path());
    entries.flat_map(|path| if path.is_dir() { files(&path) } else { vec![path] }).collect()
}

/// Each string with a command or flags on a line of its own, and each help text that mentions a command or a flag.
fn advice_in_source() -> Vec<Advice> {
    let token = Regex::new(r##"(?s)//[^\n]*|'(?:\\.|[^\\'])'|r#".*?"#|"(?:\\.|[^"\\])*""##).unwrap();
    let continuation = Regex::new(r"\\\n *").unwrap();
    let command = Regex::new(r"\\n  (?:TF_[A-Z]+=[^ ]+ )?(?:terrane|export|tofu|aws) |add(?:ing one of)?:").unwrap();
    let mention = Regex::new(r"`(?:terrane|terraform|tofu|aws|az|gcloud|git) |[ `]-[a-z]{3}").unwrap();
    let opens_help = Regex::new(r"(?:\.help\(|help = |advice = )[ \n]*(?:format!\([ \n]*)?$").unwrap();
    let mut found = Vec::new();
    for path in files(&repository().join("crates")) {
        let name = path.strip_prefix(repository()).unwrap().to_string_lossy().into_owned();
        if !name.contains("/src/") || !name.ends_with(".rs") || name.contains("/tests") {
            continue;
        }
        let source = std::fs::read_to_string(&path).unwrap();
        let source = source.split("#[cfg(test)]\nmod tests {").next().unwrap();
        for string in token.find_iter(source).filter(|token| token.as_str().starts_with('"')) {
            let (before, text) = (&source[..string.start()], continuation.replace_all(string.as_str(), ""));
            if command.is_match(&text) || mention.is_match(&text) && opens_help.is_match(before) {
                found.push(Advice { place: format!("{name}:{}", before.lines().count()), text: text.into_owned() });
            }
        }
    }
    found
}

#[test]
fn all_advice_is_followed_or_excused() {
    let read = |path: PathBuf| std::fs::read_to_string(path).unwrap();
    let pages: String = files(&repository().join(PAGES)).into_iter().map(read).collect();
    let steps = pages.lines().filter_map(|line| directive(line.strip_prefix("$ ")?));
    let followed: Vec<_> = steps.map(|(_, words, _)| words).collect();
    let excuses = read(repository().join(PAGES).join("unfollowed.txt"));
    let excused: Vec<_> = excuses.lines().filter(|line| !line.is_empty() && !line.starts_with('#')).collect();

    let all = advice_in_source();
    let is_among = |advice: &Advice, quotes: &[&str]| quotes.iter().any(|words| advice.text.contains(words));
    let left: Vec<_> = all.iter().filter(|advice| !is_among(advice, &followed)).collect();
    println!("{} pieces of advice, {} followed", all.len(), all.len() - left.len());
    let neglected = left.iter().filter(|advice| !is_among(advice, &excused));
    let neglected: String = neglected.map(|advice| format!("\n{}: {}", advice.place, advice.text)).collect();
    assert!(neglected.is_empty(), "no page in {PAGES} follows this advice:{neglected}");
    let stale: Vec<_> = excused.iter().filter(|words| !left.iter().any(|it| it.text.contains(*words))).collect();
    assert!(stale.is_empty(), "unfollowed.txt excuses what is followed or gone: {stale:#?}");
}
