//! Narrowing a long list of names to those worth comparing with a mistyped one, so that thousands of errors do not each
//! go through thousands of names.

/// So many names are all compared.
const FEW: usize = 128;
/// How many are taken on each side of the best guess.
const MARGIN: usize = 3;
const MOST_SLIPS: usize = 4;
/// How many characters are tried in one place.
const MOST_BRANCHES: usize = 64;

/// The part of a sorted list in which to look for the [`nearest`](crate::nearest) name. In a long list it is a guess,
/// made by mending `given` at each place where it parts from all the names.
pub fn nearby<'n, S: AsRef<str>>(given: &str, sorted: &'n [S]) -> &'n [S] {
    if sorted.len() <= FEW {
        return sorted;
    }
    let mut guess = given.to_owned();
    for _ in 0..MOST_SLIPS {
        let (start, rest) = guess.split_at(matched(&guess, sorted));
        if rest.is_empty() {
            break;
        }
        let names = &sorted[position(start, sorted)..];
        let names = &names[..names.partition_point(|name| name.as_ref().starts_with(start))];
        let left_over = |text: &String| {
            let is_name = names.get(position(text, names)).is_some_and(|name| name.as_ref() == text);
            (text.len() - matched(text, names), !is_name)
        };
        let Some(better) = mendings(start, rest, names).into_iter().min_by_key(left_over) else { break };
        guess = better;
    }
    let at = position(&guess, sorted);
    &sorted[at.saturating_sub(MARGIN)..sorted.len().min(at + MARGIN)]
}

fn position<S: AsRef<str>>(text: &str, sorted: &[S]) -> usize {
    sorted.partition_point(|name| name.as_ref() < text)
}

/// The length of the longest start of the text that a name has too.
fn matched<S: AsRef<str>>(text: &str, sorted: &[S]) -> usize {
    let at = position(text, sorted);
    let common = |name: &S| text.bytes().zip(name.as_ref().bytes()).take_while(|(a, b)| a == b).count();
    text.floor_char_boundary(sorted[at.saturating_sub(1)..].iter().take(2).map(common).max().unwrap_or(0))
}

/// The text with one slip undone at the first character of `rest`. All of `names` begin with `start`.
fn mendings<S: AsRef<str>>(start: &str, rest: &str, mut names: &[S]) -> Vec<String> {
    let mut characters = rest.chars();
    let Some(wrong) = characters.next() else { return Vec::new() };
    let after = characters.as_str();
    let mut texts = vec![format!("{start}{after}")];
    texts.extend(characters.next().map(|next| format!("{start}{next}{wrong}{}", characters.as_str())));
    let next_of = |name: &S| name.as_ref().get(start.len()..)?.chars().next();
    for _ in 0..MOST_BRANCHES {
        let Some(next) = names.first().map(next_of) else { break };
        if let Some(next) = next {
            texts.extend([format!("{start}{next}{after}"), format!("{start}{next}{rest}")]);
        }
        names = &names[names.partition_point(|name| next_of(name) == next)..];
    }
    texts
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::nearest;

    #[test]
    fn a_slip_anywhere_is_found_among_a_few_of_many_names() {
        let kinds = ["bucket", "queue", "service", "zoné"];
        let names: Vec<_> = kinds.iter().flat_map(|kind| (0..500).map(move |at| format!("{kind}-{at:03}"))).collect();
        for given in ["ervice-123", "Service-123", "xservice-123", "sevrice-123", "servce_123", "service-123x"] {
            let few = nearby(given, &names);
            assert!(few.len() <= 2 * MARGIN);
            assert_eq!(nearest(given, few).map(String::as_str), Some("service-123"), "{given}");
        }
        assert_eq!(nearest("zonè-007", nearby("zonè-007", &names)).map(String::as_str), Some("zoné-007"));
        assert_eq!(nearest("other", nearby("other", &names)), None);
    }
}
