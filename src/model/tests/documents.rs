//! Texts as people write them, and what they mean.

#![allow(clippy::unwrap_used, clippy::indexing_slicing)]

use machineguard_model::documents::limits::{MAX_BYTES, MAX_DEPTH, MAX_LINES, MAX_VALUES};
use machineguard_model::documents::{Excerpt, Position, Problem, decode_text, deserialize, parse};
use serde_json::{Value, json};

fn values(text: &str) -> Vec<Value> {
    parse(text).unwrap().into_iter().map(|document| document.value).collect()
}

fn error_of(text: &str) -> (Problem, usize) {
    let error = parse(text).unwrap_err();
    (error.problem, error.position.unwrap().line)
}

#[test]
fn empty_documents_are_dropped() {
    assert_eq!(
        values("---\n# note\n---\na: 1\n...\n---\n\n---\nb: 2\n---"),
        [json!({"a": 1}), json!({"b": 2})]
    );
    assert!(values("").is_empty());
}

#[test]
fn only_unquoted_untagged_scalars_are_resolved() {
    let text = "a: no\nb: 'no'\nc: !!str 4.10\nd: !!int '7'\ne:\nf: |\r\n  1\r\n  2\r\non: 1\n0x10: 2\ng: !!str\n";
    let expected = json!({"a": false, "b": "no", "c": "4.10", "d": 7, "e": null, "f": "1\n2\n", "true": 1, "16": 2, "g": ""});
    assert_eq!(values(text), [expected]);
}

#[test]
fn json_may_be_concatenated_and_indented_with_tabs() {
    let text = "{\n\t\"a\":\t\"\\ud83c\\udf0d\\/\"\n}{\"b\":[1e3,null]}\n{\n\t\"<<\": 1\n}\n";
    assert_eq!(values(text), [json!({"a": "🌍/"}), json!({"b": [1000, null]}), json!({"<<": 1})]);
    assert_eq!(parse(text).unwrap()[2].position("<<"), Position { line: 5, column: 2 });
    assert_eq!(values("{\"a\": 1}\n---\n{b: 2}"), [json!({"a": 1}), json!({"b": 2})]);
    assert_eq!(error_of("{\"a\": 1}\n{\"b\": 2,\n\"c\": \"cut").1, 3);
}

#[test]
fn merges_follow_kubectl() {
    let text = "
        one: &one {a: 1, b: 1}
        two: &two {b: 2, c: 2}
        below: {<<: *one, a: 0}
        above: {a: 0, <<: *one}
        both: {<<: [*one, *two]}";
    let value = &values(text)[0];
    assert_eq!(value["below"], json!({"a": 0, "b": 1}));
    assert_eq!(value["above"], json!({"a": 1, "b": 1}));
    assert_eq!(value["both"], json!({"a": 1, "b": 1, "c": 2}));
}

const MACHINE: &str = "\
# é
base: &base
  iops: 100
metadata:
  labels: {é: x, a.b/c: y, a: z}
spec:
  Devices:
    - name: first
    - ebs:
        <<: *base
        size: 8 # GiB
  zone: a
  Zone: b
";

#[test]
fn fields_are_found_as_findings_name_them() {
    let cases = [
        ("", 2, 1),
        ("metadata.labels[a.b/c]", 5, 18),
        ("metadata.labels.a.b/c", 5, 18),
        ("metadata.labels[a]", 5, 28),
        ("spec.devices[1].ebs.size", 11, 9),
        ("spec.devices[1].ebs.iops", 3, 3),
        ("spec.devices[1].ebs.missing.too", 9, 7),
        ("spec.devices[0]", 8, 7),
        ("spec.devices[7].name", 7, 3),
        ("spec.zone", 12, 3),
        ("spec.Zone", 13, 3),
        ("spec.zones", 6, 1),
    ];
    for line_break in ["\n", "\r\n", "\r"] {
        let document = &parse(&MACHINE.replace('\n', line_break)).unwrap()[0];
        for (field, line, column) in cases {
            assert_eq!(document.position(field), Position { line, column }, "{field}");
        }
    }
}

#[test]
fn an_element_keeps_its_place_in_the_file() {
    let devices = parse(MACHINE).unwrap()[0].elements("spec.devices");
    assert_eq!(devices[0].value, json!({"name": "first"}));
    let location = devices[1].locate("ebs.size");
    assert_eq!(location.position.line, 11);
    let Excerpt { before, field, after } = location.excerpt.unwrap();
    assert_eq!([before, field, after], ["        ", "size: 8", " # GiB"]);
}

#[test]
fn a_minified_file_has_no_excerpt() {
    let text = json!({"image": "rhcos", "password": "hunter2".repeat(30)}).to_string();
    assert_eq!(parse(&text).unwrap()[0].locate("image").excerpt, None);
}

#[test]
fn mistakes_get_their_cause_and_line() {
    let duplicate = Problem::DuplicateKey { name: Some("image".to_owned()), first_line: 1 };
    let cases = [
        ("a:\n\tb: 1\n", Problem::Tab, 2),
        ("a:\n  b: 1\n\tc: 2\n", Problem::Tab, 3),
        ("a:\n  b: 1\n  \tc: 2\n", Problem::Tab, 3),
        ("a:\n\t- b\n", Problem::Tab, 2),
        ("image: a\nb: 1\n'image': c\n", duplicate, 3),
        ("a: 1\nb: {{ .Values.image }}\n", Problem::TemplatePlaceholder, 2),
        ("a: 1\nb: {{ .Values.id }}-worker\n", Problem::TemplatePlaceholder, 2),
        ("a: 1\n{{- if .Values.spot }}\nb: 1\n{{- end }}\n", Problem::TemplatePlaceholder, 2),
        ("a:\n  {{- toYaml .Values.a | nindent 2 }}\nb: 1\n", Problem::TemplatePlaceholder, 2),
        ("a: 1\nb: [${SUBNET}]\n", Problem::VariablePlaceholder, 2),
        ("a:\u{A0}1\nb: 2\n", Problem::NoBreakSpace, 1),
        ("```yaml\na: 1\n```\n", Problem::CodeFence, 1),
        ("// note\n{\n  \"a\": 1\n}\n", Problem::SlashComment, 1),
        ("a: 1\n[b]: 2\n", Problem::InvalidKey, 2),
        ("a: 1\n<<: text\n", Problem::InvalidMerge, 2),
        ("a: &a\n  b: *a\n", Problem::CircularAlias, 2),
        ("a: .inf\n", Problem::NotFinite, 1),
    ];
    for (text, problem, line) in cases {
        assert_eq!(error_of(text), (problem, line), "{text}");
    }
}

/// Each verdict is that of kubectl 1.32.
#[test]
fn a_tab_on_a_line_without_content_is_refused_where_kubectl_refuses_it() {
    for (text, line) in [
        ("a: b\n\t", 2),
        ("a: b\n\t\n", 2),
        ("\t\na: b\n", 1),
        ("a: b\n\t\nc: d\n", 2),
        ("a: b\n\t# note\n", 2),
        ("a:\n  b: c\n  \t\n", 3),
        ("a:\n- b: c\n  \t\n", 3),
        ("a: b # note\n \t\nc: d\n", 2),
        ("a: 'b'\n    \t\n", 2),
        ("a: {}\n  \t\n", 2),
        ("a: [b]\n\t\nc: d\n", 2),
        ("a:\n\t\n  b: c\n", 2),
        ("a: b\n---\n\t\n", 3),
    ] {
        assert_eq!(error_of(text), (Problem::TabOnEmptyLine, line), "{text:?}");
    }
    for text in [
        "a: b\t\nc:\t'd'\t# note\n",
        "a:\n  b: c\n   \t\n",
        "a:\n- b\n \t# note\n",
        "a: |\n  b\n  \t\n  \t# c\n  \t\nd: e\n",
        "a: |\n  b\n  \t\n",
        "a: 'b\n\t\n  c'\n",
        "a: {\n\t\n  }\n",
        "{\"a\": 1}\n\t\n",
    ] {
        assert!(parse(text).is_ok(), "{text:?}");
    }
}

#[test]
fn placeholders_in_strings_are_found_on_request() {
    let text =
        "z: ${ZONE:-a}\nb: ['{{ x }}']\nc:\n  ${KEY}: 1\nd: ['${aws:username}', $5, '}} {{']\n";
    let document = &parse(text).unwrap()[0];
    let found = |field| {
        document.placeholder(field).map(|error| (error.problem, error.position.unwrap().line))
    };
    assert_eq!(found(""), Some((Problem::VariablePlaceholder, 1)));
    assert_eq!(found("b"), Some((Problem::TemplatePlaceholder, 2)));
    assert_eq!(found("c"), Some((Problem::VariablePlaceholder, 4)));
    assert_eq!(found("d"), None);
    assert_eq!(found("missing"), None);
}

#[test]
fn errors_quote_no_value() {
    let texts = [
        "password: 'hunter2",
        "password: *hunter2",
        "password: @hunter2",
        "password: !hunter2!x y",
        "password: hunter2: x",
        "password: \"\\hunter2\"",
        "hunter2:\nhunter2:",
    ];
    for text in texts {
        for error in [parse(text).unwrap_err(), deserialize::<Value>(text).unwrap_err()] {
            let shown = format!("{error} {error:?}");
            assert!(
                shown.starts_with("line ") && !shown.contains("hunter2") && !shown.contains('@'),
                "{shown}"
            );
        }
    }
}

#[test]
fn nesting_is_limited_with_and_without_aliases() {
    let nested = |depth, inner| format!("{}{inner}{}", "[".repeat(depth), "]".repeat(depth));
    assert!(parse(&nested(MAX_DEPTH, "")).is_ok());
    let through_alias = format!("a: &a {}\nb: {}", nested(60, ""), nested(60, "*a"));
    for text in
        [nested(MAX_DEPTH + 1, ""), "[".repeat(100_000), "- ".repeat(100_000), through_alias]
    {
        assert_eq!(error_of(&text).0, Problem::TooDeep);
    }
}

#[test]
fn alias_expansion_is_limited() {
    let level = |n: usize| format!("l{n}: &l{n} [{}]\n", format!("*l{}, ", n - 1).repeat(9));
    let laughs = format!("l0: &l0 ha\n{}", (1..30).map(level).collect::<String>());
    let long_text = format!("a: &a {}\nb: [{}]", "x".repeat(100_000), "*a, ".repeat(1000));
    for text in [laughs, long_text] {
        assert_eq!(error_of(&text).0, Problem::TooManyAliases);
    }
}

#[test]
fn too_many_values_are_refused_before_any_is_parsed() {
    for value in ["1,", "- 1\n"] {
        // Parsing would stop at the first character.
        let text = format!("@{}", value.repeat(MAX_VALUES + 1));
        assert_eq!(parse(&text).unwrap_err().problem, Problem::TooManyValues);
    }
}

#[test]
fn blank_lines_are_limited() {
    for line_break in ["\n", "\r", "\r\n"] {
        let error = parse(&line_break.repeat(MAX_LINES + 1)).unwrap_err();
        assert_eq!(error.problem, Problem::TooManyLines);
    }
}

#[test]
fn size_is_limited() {
    let text = " ".repeat(MAX_BYTES + 1);
    assert_eq!(parse(&text).unwrap_err().problem, Problem::TooLarge);
    assert_eq!(decode_text(text.as_bytes()).unwrap_err().problem, Problem::TooLarge);
}

#[test]
fn the_many_keys_of_one_long_line_are_located_in_linear_time() {
    const KEYS: usize = 40_000;
    let entry = |number: usize| format!("\"é.{number:05}\": {{\"a\": 1}}, ");
    let text = format!("# é\n{{{}}}", String::from_iter((0..KEYS).map(entry)));
    let (document, width) = (parse(&text).unwrap().remove(0), entry(0).chars().count());
    let started = std::time::Instant::now();
    for number in 0..KEYS {
        let position = document.position(&format!("é.{number:05}.a"));
        assert_eq!(position, Position { line: 2, column: number * width + 14 });
    }
    // It takes under a second. A search of the keys for each would take minutes.
    assert!(started.elapsed().as_secs() < 30);
    assert_eq!(document.get("[é.00007].A"), Some(json!(1)));
}
