//! The built program, on the commands that need no servers.

mod adjust;
mod check;
mod count;
mod files;

use std::process::{Command, Output};

use serde_json::{Value, json};
use tempfile::TempDir;

/// A folder to run viewctl in.
struct Folder(TempDir);

impl Folder {
    fn with<B: AsRef<[u8]>>(files: &[(&str, B)]) -> Self {
        let folder = TempDir::new().expect("a temporary folder");
        for (name, bytes) in files {
            std::fs::write(folder.path().join(name), bytes).expect("a file is written");
        }
        Folder(folder)
    }

    /// `line` is split at spaces.
    fn command(&self, line: &str) -> Command {
        let mut command = Command::new(env!("CARGO_BIN_EXE_viewctl"));
        command.env_clear().current_dir(self.0.path()).args(line.split(' '));
        command
    }

    fn run(&self, line: &str) -> Output {
        self.command(line).output().expect("viewctl starts")
    }

    #[track_caller]
    fn stdout(&self, line: &str) -> String {
        let output = self.run(line);
        assert!(output.status.success(), "{line}: {}", text(&output.stderr));
        text(&output.stdout)
    }

    #[track_caller]
    fn json(&self, line: &str) -> Value {
        serde_json::from_str(&self.stdout(&format!("{line} --json"))).expect("the output is JSON")
    }

    /// Asserts that the command fails, prints no data, and says each of `words`.
    #[track_caller]
    fn refuses(&self, line: &str, words: &[&str]) {
        let output = self.run(line);
        let said = text(&output.stderr);
        assert!(
            matches!(output.status.code(), Some(1 | 2)) && output.stdout.is_empty(),
            "{line}: {output:?}"
        );
        assert!(words.iter().all(|word| said.contains(word)), "{words:?} are not all in: {said}");
    }
}

fn text(bytes: &[u8]) -> String {
    String::from_utf8_lossy(bytes).into_owned()
}

fn view(post: &str, user: &str, second: i64) -> Value {
    json!({"post_id": post, "user_id": user, "timestamp": 1_798_790_400_000 + second * 1000})
}

fn lines(events: &[Value]) -> String {
    events.iter().map(|event| format!("{event}\n")).collect()
}

fn utf16(text: &str, bytes_of: fn(u16) -> [u8; 2]) -> Vec<u8> {
    text.encode_utf16().flat_map(bytes_of).collect()
}
