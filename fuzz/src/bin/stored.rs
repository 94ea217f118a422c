//! What terrane stores: the state, the envelope around an encrypted one, the journal and the saved plan.
#![no_main]

use libfuzzer_sys::{Corpus, fuzz_target};
use terrane_engine::planfile::SavedPlan;
use terrane_fuzz::Decoder::Bytes;
use terrane_fuzz::dispatch;
use terrane_state::encryption::Encryption;
use terrane_state::journal::{Journal, digest};
use terrane_state::{State, diff, file};

fuzz_target!(|input: &[u8]| -> Corpus {
    dispatch(
        input,
        &[
            ("state", Bytes(state)),
            ("envelope", Bytes(|bytes| _ = Encryption::default().open(bytes.to_vec(), "state"))),
            ("journal", Bytes(journal)),
            ("records", Bytes(records)),
            ("plan", Bytes(|bytes| _ = SavedPlan::decode("plan", bytes))),
            ("plan-body", Bytes(plan_body)),
        ],
    )
});

fn state(bytes: &[u8]) {
    if let Ok(state) = file::decode(bytes, "state") {
        diff::between(&State::default(), &state);
        survives_storing(&state);
    }
}

/// A state that is written can be read, with every object, and is then written the same.
fn survives_storing(state: &State) {
    let Ok(written) = file::encode(state) else { return };
    let again = file::decode(&written, "state").expect("its own file");
    assert!(state.objects().map(|(addr, _)| addr).eq(again.objects().map(|(addr, _)| addr)));
    assert_eq!(str::from_utf8(&file::encode(&again).expect("it was written once")), str::from_utf8(&written));
}

fn journal(bytes: &[u8]) {
    let (mut journal, mut state) = (Journal::default(), State::default());
    if journal.add(bytes, "journal", &Encryption::default()).is_ok() {
        journal.strays(&state);
        journal.leftovers("other").settle(&mut state.clone());
        _ = journal.replay(&mut state, "base", "journal");
        survives_storing(&state);
    }
}

/// Gives each line a true checksum, which no mutation would find.
fn records(bytes: &[u8]) {
    let group = |(sequence, line): (usize, &[u8])| {
        let sum = digest(line);
        let header = format!(r#"{{"terrane_journal":1,"follows":"base","sequence":{sequence},"sha256":"{sum}"}}"#);
        [header.as_bytes(), b"\n", line, b"\n"].concat()
    };
    journal(&bytes.split(|&byte| byte == b'\n').enumerate().flat_map(group).collect::<Vec<_>>());
}

fn plan_body(body: &[u8]) {
    let body = body.trim_ascii_end();
    let file = [format!("terrane plan 1 {}\n", digest(body)).as_bytes(), body].concat();
    if let Ok(saved) = SavedPlan::decode("plan", &file) {
        _ = saved.check(&saved.previous_state, |_| None);
        if terrane_fuzz::is_safe_to_evaluate(&String::from_utf8_lossy(body)) {
            _ = saved.context.sources.load();
        }
        if let Ok(written) = saved.encode() {
            SavedPlan::decode("plan", &written).expect("its own file");
        }
    }
}
