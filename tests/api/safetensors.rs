//! The example `load_safetensors`, on files that are not as they should be.

use crate::project::{Project, Scratch, in_project};
use crate::runner::{Outcome, Run};

const HEADER: &str = r#"{"__metadata__":{"format":"pt"},"b":{"dtype":"F32","shape":[2],"data_offsets":[3,11]},"a":{"dtype":"U8","shape":[3],"data_offsets":[0,3]}}"#;

fn file(header: &str, data_bytes: u8) -> Vec<u8> {
    let size = (header.len() as u64).to_le_bytes();
    (size.into_iter().chain(header.bytes()).chain(0..data_bytes)).collect()
}

fn load(project: &Project, bytes: &[u8]) -> Outcome {
    let scratch = Scratch::new();
    let path = scratch.0.join("model.safetensors");
    std::fs::write(&path, bytes).unwrap();
    let run = Run::plain(project, "load_safetensors", "default");
    run.arguments(&[path.to_str().unwrap()]).finish()
}

#[test]
fn tensors_at_odd_offsets_load_and_so_does_a_file_without_any() {
    in_project(|project| {
        for (bytes, count) in [(file(HEADER, 11), 2), (file("{}  ", 0), 0)] {
            let outcome = load(project, &bytes);
            outcome.is_clean_success().unwrap();
            assert!(outcome.output.contains(&format!("all {count} tensors")));
        }
    });
}

#[test]
fn a_short_or_damaged_file_is_named_as_such() {
    in_project(|project| {
        let cases = [
            (Vec::new(), "cut short"),
            (file(HEADER, 11)[..20].to_vec(), "cut short"),
            (file(HEADER, 10), "cut short"),
            (file(HEADER, 12), "damaged"),
            (file(&HEADER[1..], 11), "header is damaged"),
            (file(&HEADER.replace("[2]", "[9]"), 11), "header is damaged"),
            (
                file(&HEADER.replace("[3,11]", "[2,10]"), 10),
                "header is damaged",
            ),
            (b"PK\x03\x04 a zip archive".to_vec(), "no safetensors file"),
            (b"version https://git-lfs".to_vec(), "Git LFS pointer"),
        ];
        for (bytes, cause) in cases {
            let Outcome { code, errors, .. } = load(project, &bytes);
            assert_eq!(code, Some(1), "{cause}");
            assert!(
                errors.contains(cause) && errors.contains("model.safetensors"),
                "{errors}"
            );
        }
    });
}
