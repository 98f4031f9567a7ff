/// Whether `name` has the form of a region's name, in any partition: `us-gov-west-1`.
pub fn is_region_name(name: &str) -> bool {
    let made_of =
        |part: &str, class: fn(&u8) -> bool| !part.is_empty() && part.as_bytes().iter().all(class);
    name.rsplit_once('-').is_some_and(|(words, number)| {
        words.contains('-')
            && words.split('-').all(|word| made_of(word, u8::is_ascii_lowercase))
            && made_of(number, u8::is_ascii_digit)
    })
}
