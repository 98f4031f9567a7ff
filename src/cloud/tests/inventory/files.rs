use machineguard_cloud::inventory::{DEMO, Error, Inventory, MAX_BYTES};

fn parse(text: &str) -> Inventory {
    Inventory::parse(text.as_bytes()).unwrap()
}

#[track_caller]
fn assert_refused(text: &str, parts: &[&str]) {
    let message = Inventory::parse(text.as_bytes()).unwrap_err().to_string();
    assert!(parts.iter().all(|part| message.contains(part)), "{message}");
}

#[test]
fn mistakes_of_pasting_get_their_cause_and_line() {
    assert_refused("```yaml\nversion: 1\n```\n", &["line 1,", "code fence"]);
    assert_refused("version: 1\naws:\n\t- region: r\n", &["line 3,", "a tab"]);
    assert_refused("version: 1\naws:\n- region:\u{A0}r\n", &["line 3,", "no-break space"]);
    assert_refused("version: 1\naws:\n- region: r\n\u{A0} zones: []\n", &["line 4,", "no-break"]);
}

#[test]
fn names_stay_as_written() {
    let inventory =
        parse("version: 1\nopenstack:\n- {project: 007, keyPairs: [4.10, no, 1e3, 0x1f]}");
    assert_eq!(inventory.openstack[0].project, "007");
    assert_eq!(inventory.openstack[0].key_pairs.as_deref().unwrap(), ["4.10", "no", "1e3", "0x1f"]);
}

#[test]
fn what_is_written_reads_back_the_same() {
    let mut inventory = parse(DEMO);
    inventory.taken_at = "2025-06-01T12:00:00Z".parse().ok();
    inventory.aws[0].key_pairs = Some(["4.10", "null", "~", ""].map(str::to_owned).into());
    inventory.aws[0].instances = Some(Vec::new());
    inventory.aws[0].zones = None;
    assert_eq!(parse(&serde_saphyr::to_string(&inventory).unwrap()), inventory);
    assert_eq!(parse(&serde_json::to_string_pretty(&inventory).unwrap()), inventory);
}

#[test]
fn files_saved_on_windows_read_the_same() {
    let text = format!("\u{FEFF}{}", DEMO.replace('\n', "\r\n"));
    let utf16: Vec<u8> = text.encode_utf16().flat_map(u16::to_le_bytes).collect();
    assert_eq!(parse(&text), parse(DEMO));
    assert_eq!(Inventory::parse(&utf16).unwrap(), parse(DEMO));
}

#[test]
fn the_example_in_the_manual_is_valid() {
    let manual = include_str!("../../../../docs/reference/inventory.md");
    let (example, _) = manual.split_once("```yaml\n").unwrap().1.split_once("```").unwrap();
    assert_eq!(parse(example).aws[0].region, "eu-west-1");
}

#[test]
fn another_version_is_refused_before_its_keys() {
    assert_refused("version: 2", &["version 2", "only version 1"]);
    assert_refused("azure: []\nversion: 2", &["version 2", "only version 1"]);
    for unversioned in ["aws: []", "", "# nothing yet\n"] {
        assert_refused(unversioned, &["`version: 1`"]);
    }
}

#[test]
fn a_mistake_is_named_with_its_line() {
    let in_region = |line: &str| format!("version: 1\naws:\n  - region: r\n    {line}\n");
    assert_refused(
        &in_region("image: []"),
        &["line 4, column 5: unknown field", r#"did you mean "images"?"#],
    );
    assert_refused(
        &in_region("images: [{rootSizeGB: 16}]"),
        &["line 4, column 15: unknown field", r#"did you mean "rootSizeGiB"?"#],
    );
    assert_refused(&in_region("images: [{rootSizeGiB: large}]"), &["line 4", "a whole number"]);
    assert_refused(&in_region("partial: [zones]"), &["line 4", "unknown value", "instanceTypes"]);
    assert_refused(&in_region("region: s"), &["line 4", "a key is repeated"]);
    assert_refused("version: 1\naws:\n\t- region: r", &["line 3", "tab"]);
    assert_refused("version: 1\naws:\n  - zones: []", &["line 3", "missing field `region`"]);
    assert_refused("version: 1\n---\nversion: 1", &["document"]);
    assert_refused("version: 1\ntakenAt: yesterday", &["line 2", "the form that its key takes"]);
    assert_refused("version: 1\naws:\n  - region:\n", &["line 3", "the value is missing"]);
}

#[test]
fn an_account_has_one_entry() {
    assert_refused(
        "{version: 1, aws: [{region: r}, {region: r}]}",
        &[r#"two entries for the AWS region "r""#],
    );
    assert_refused(
        "{version: 1, openstack: [{project: a}, {project: b}]}",
        &["two entries", "without a cloudName"],
    );
}

#[test]
fn a_credentials_file_given_by_mistake_is_not_quoted() {
    for file in [
        "clouds: {lab: {auth: {password: hunter2}}}",
        "[default]\naws_secret_access_key = hunter2",
        "hunter2",
        "password: 'hunter2",
        "version: 1\nhunter2:",
        "version: 1\ntakenAt: hunter2",
        "version: 1\naws: [{region: r, partial: [hunter2]}]",
        "version: 1\naws: [{region: r, offerings: {hunter2: [], hunter2: []}}]",
    ] {
        let error = Inventory::parse(file.as_bytes()).unwrap_err();
        assert!(!format!("{error} {error:?}").contains("hunter2"), "{error}");
    }
}

#[test]
fn size_and_alias_expansion_are_limited() {
    assert!(matches!(Inventory::parse(&vec![b' '; MAX_BYTES + 1]), Err(Error::TooLarge)));
    let offerings: Vec<String> = (0..500).map(|index| format!("t{index}: *zones")).collect();
    let aliased = |zones| {
        format!(
            "{{version: 1, aws: [{{region: r, zones: &zones [{}], offerings: {{{}}}}}]}}",
            "z, ".repeat(zones),
            offerings.join(", ")
        )
    };
    assert_eq!(parse(&aliased(6)).aws[0].offerings.as_ref().unwrap().len(), 500);
    assert_refused(&aliased(500), &["aliases expand to more than 200000"]);
}

#[test]
fn deep_nesting_is_refused() {
    let deep = format!("version: 1\naws: {}", "[".repeat(100_000));
    assert!(matches!(Inventory::parse(deep.as_bytes()), Err(Error::Malformed(_))));
}
