use serde_json::json;

use super::*;

fn compile(source: &str) -> Result<Expression, CompileError> {
    let schema = Schema::new(&[], &[]);
    Expression::compile(source, Purpose::Condition, &schema).map(|(expression, _)| expression)
}

fn run(source: &str) -> Result<bool, String> {
    let tags: Vec<_> = (0..50).map(|n| json!({"name": format!("tag-{n}"), "value": "v"})).collect();
    let object = json!({
        "count": 3, "names": ["a", "b"], "text": "x".repeat(20_000), "nested": {"on": true},
        "tags": tags, "deep": (0..120).fold(json!(1), |inner, _| json!([inner])),
    });
    let expression = compile(source).map_err(|error| error.to_string())?;
    let bound =
        Bound(vec![("object", from_json(&object).into()), ("oldObject", Value::Null.into())]);
    Evaluator::default().is_true(&expression, bound).map_err(|error| error.to_string())
}

#[test]
fn charging_leaves_the_meaning_alone() {
    for source in [
        "object.count * 2 == 6 && object.nested.on && !has(object.missing)",
        "object.names.map(name, name + '!').filter(name, name != 'a!') == ['b!']",
        "object.names.all(a, object.names.exists(b, a == b))",
        "object.?missing.orValue(7) == 7 && object.?count.orValue(7) == 3",
        "object.missing == 1 || true",
        "sets.contains(object.names, ['a']) && lists.range(3).sum() == 3",
        "quantity('1Gi').isGreaterThan(quantity('1G')) && cidr('10.0.0.0/8').containsIP('10.1.2.3')",
        "object.names.join('-').replace('-', '+').matches('^a.b$') && '%d'.format([3]) == '3'",
        "duration('2h') > duration('90m') && {'a': 1}['a'] == 1",
    ] {
        assert_eq!(run(source), Ok(true), "{source}");
    }
}

#[test]
fn a_mistake_is_refused_with_its_position() {
    assert!(run("object.count >").unwrap_err().starts_with("line 1, column 15: "));
    assert_eq!(
        run("true &&\n  flavour.vcpus < 4").unwrap_err(),
        r#"line 2, column 3: there is no variable "flavour"; did you mean "flavor"?"#
    );
    assert_eq!(
        run("'a'.beginsWith('a')").unwrap_err(),
        r#"line 1, column 5: there is no function "beginsWith""#
    );
    assert!(run("Thing{a: 1} == 1").unwrap_err().contains("message types"));
    assert!(run("'%.999999f'.format([1.0]) == ''").unwrap_err().contains("precision"));
    assert_eq!(run("object.count").unwrap_err(), "the result is not a boolean");
}

#[test]
fn size_and_nesting_are_limited() {
    assert!(run(&"true && ".repeat(600)).unwrap_err().contains("longer than"));
    for source in [
        "(".repeat(2000),
        "true?true:".repeat(400) + "true",
        "1+".repeat(2000) + "1",
        "object".to_owned() + &".a".repeat(40),
    ] {
        assert_eq!(run(&source).unwrap_err(), "the expression is nested too deeply");
    }
    assert_eq!(run(&("1+".repeat(MAX_DEPTH - 4) + "1 > 0")), Ok(true));
}

#[test]
fn no_expression_runs_or_grows_without_bound() {
    for source in [
        "lists.range(999).all(a, lists.range(999).all(b, lists.range(999).all(c, true))) || true"
            .to_owned(),
        "object.text.findAll('x').size() > 0".to_owned(),
        "lists.range(2000000000).size() > 0".to_owned(),
        "object.text.replace('x', object.text) != ''".to_owned(),
        "object.text.split('').distinct().size() > 0".to_owned(),
        format!("[object.text]{}.size() > 0", ".map(a, a + a + a + a)".repeat(8)),
    ] {
        assert_eq!(run(&source).unwrap_err(), "it costs too much", "{source}");
    }
}

#[test]
fn a_computed_pattern_is_limited() {
    for (count, part) in [(2000, "abc"), (150, r"(?i:[\x{0}-\x{10FFFF}])"), (500, r"(?i)\PL")] {
        let source = format!("'a'.matches(lists.range({count}).map(n, r'{part}').join())");
        assert!(run(&source).unwrap_err().contains("too large to compile"), "{source}");
    }
}

#[test]
fn the_librarys_departures_from_cel_are_worked_around() {
    for source in [
        "object.?nested.on.orValue(false) && has(object.?nested.on) && !has(object.?missing.on)",
        "oldObject.?spec.replicas.orValue(0) == 0 && !has(oldObject.spec)",
        "![{}, {'on': false}].all(entry, entry.on) && [{}, {'on': true}].exists(entry, entry.on)",
        "object.nested.all(key, key == 'on') && object.names.exists_one(name, name == 'a')",
        "!(object.missing && false) && (object.missing || true)",
        r"1 - -1 == 2 && '\'!!--((((((((((((((((((' != r'\' // !!",
    ] {
        assert_eq!(run(source), Ok(true), "{source}");
    }
    for source in [
        "!object.count.on",
        "!object.names.on",
        "oldObject.spec != 1",
        "[{}, {'on': true}].all(entry, entry.on)",
        "object.missing || false",
        "true && object.missing",
    ] {
        assert!(compile(source).is_ok() && run(source).is_err(), "{source}");
    }
}

#[test]
fn ordinary_loops_fit_the_budget() {
    for source in [
        "object.tags.all(tag, has(object.nested.on) && tag.name.size() > object.count)",
        "object.tags.all(a, object.tags.exists_one(b, a.name == b.name))",
        "object.tags.all(tag, object.?nested.on.orValue(false))",
        "object.tags.filter(t, t.value != '').map(t, t.name).all(n, n.matches('^tag-[0-9]+$'))",
        "object.tags.all(t, t.name + ':' + t.value + ',' + t.name + ':' + t.value + '.' != '')",
        "lists.range(300).map(n, n + 1).size() == 300",
        "[[[[1]]]].all(a, a.all(b, b.exists(c, c.all(d, d > 0 && (object.nested.on || d == 2)))))",
    ] {
        assert_eq!(run(source), Ok(true), "{source}");
    }
}

#[test]
fn the_deepest_expressions_fit_the_stack_of_a_request() {
    let shapes: [fn(usize) -> String; 7] = [
        |n| format!("object.?deep{}.hasValue()", "[?0]".repeat(n)),
        |n| format!("object.?count{}.hasValue()", ".or(object.?deep)".repeat(n)),
        |n| format!("object.deep{}.size() > 0", ".reverse()".repeat(n)),
        |n| format!("object.deep{} != []", " + []".repeat(n)),
        |n| format!("'a'{} != ''", ".replace('a', 'b').find('b')".repeat(n)),
        |n| format!("object.deep{} != []", ".map(a, a)".repeat(n)),
        |n| format!("{}object.deep != []{}", "[1].all(a, ".repeat(n), ")".repeat(n)),
    ];
    for shape in shapes {
        let mut sources = (1..=MAX_DEPTH).rev().map(shape);
        let deepest = sources.find(|source| compile(source).is_ok()).unwrap();
        // A request has 2 MiB, and the server's own frames take some.
        let thread = std::thread::Builder::new().stack_size(1700 << 10);
        assert_eq!(thread.spawn(move || run(&deepest)).unwrap().join().unwrap(), Ok(true));
    }
}

#[test]
fn a_repeated_evaluation_costs_nothing() {
    let expression = compile("lists.range(2000).size() > 0").unwrap();
    let mut evaluator = Evaluator::default();
    assert!((0..1000).all(|_| evaluator.is_true(&expression, Bound::default()).unwrap()));
}

#[test]
fn a_request_that_waited_past_its_end_runs_nothing() {
    let expression = compile("true").unwrap();
    let after_deadline = |seconds| {
        let mut evaluator = Evaluator::default();
        let deadline = std::time::Instant::now() - std::time::Duration::from_secs(seconds);
        evaluator.budget.end_soon_after(deadline);
        evaluator.is_true(&expression, Bound::default())
    };
    assert!(matches!([0, 1].map(after_deadline), [Ok(true), Err(RunError::Late)]));
}
