//! A struct as C text, with none of the product's code behind it.

use fastrand::Rng;

pub(super) const PRELUDE: &str = "\
struct pair { char tag; long value; };
struct three { char bytes[3]; };
typedef unsigned short word;
enum colour { RED, GREEN };
struct vocabulary { struct pair a; struct three b; word c; enum colour d; long double e; };
";

/// A declaration with `@` for its name, and the most bits that it may have as a bitfield.
const TYPES: [(&str, u32); 19] = [
    ("_Bool @", 1),
    ("char @", 8),
    ("unsigned char @", 8),
    ("short @", 16),
    ("word @", 16),
    ("int @", 32),
    ("unsigned @", 32),
    ("enum colour @", 32),
    ("unsigned long long @", 64),
    ("double @", 0),
    ("long double @", 0),
    ("const void *@", 0),
    ("int (*@)(struct pair *, ...)", 0),
    ("char *(*@[2])(void)", 0),
    ("char @[5]", 0),
    ("short @[3][1]", 0),
    ("int (*@)[7]", 0),
    ("struct pair @", 0),
    ("struct three @", 0),
];

#[derive(Clone)]
pub(super) struct Field {
    pub(super) name: String,
    pub(super) pattern: &'static str,
    pub(super) widest: u32,
    pub(super) width: Option<u32>,
    pub(super) is_aligned: bool,
}

#[derive(Clone)]
pub(super) enum Item {
    Field(Field),
    Struct(Vec<Item>),
    Union(Vec<Item>),
}

#[derive(Clone, Copy, PartialEq)]
enum Style {
    Plain,
    Packed,
    Pragma(u32),
    Aligned,
}

pub(super) struct Struct {
    pub(super) name: String,
    pub(super) items: Vec<Item>,
    style: Style,
    has_flexible_tail: bool,
    last_number: u32,
}

impl Field {
    pub(super) fn plain(name: String, pattern: &'static str) -> Self {
        Self { name, pattern, widest: 0, width: None, is_aligned: false }
    }

    pub(super) fn random(name: String, random: &mut Rng) -> Self {
        let (pattern, widest) = TYPES[random.usize(..TYPES.len())];
        let width = (widest > 0 && random.u8(..4) == 0).then(|| random.u32(1..=widest));
        Self { name, pattern, widest, width, is_aligned: false }
    }

    pub(super) fn declare(&self, name: &str) -> String {
        let width = self.width.map(|width| format!(" : {width}")).unwrap_or_default();
        self.pattern.replace('@', name) + &width
    }
}

impl Struct {
    pub(super) fn random(name: String, random: &mut Rng) -> Self {
        let style = match random.u8(..10) {
            0 => Style::Packed,
            1 => Style::Pragma(2),
            2 => Style::Aligned,
            _ => Style::Plain,
        };
        let has_flexible_tail = random.u8(..8) == 0;
        let mut subject =
            Self { name, items: Vec::new(), style, has_flexible_tail, last_number: 0 };
        let is_packed = matches!(style, Style::Packed | Style::Pragma(_));
        if is_packed {
            // Debug info shows packing only by its effect, so give it one.
            for pattern in ["char @", "double @", "char @", "int @"] {
                let field = Field::plain(subject.fresh_name(), pattern);
                subject.items.push(Item::Field(field));
            }
        }
        for _ in 0..random.u8(6..12) {
            let item = match random.u8(..14) {
                0 if !is_packed => {
                    let arm = Item::Struct(subject.fields(3, random));
                    Item::Union([subject.fields(2, random), vec![arm]].concat())
                }
                1 if !is_packed => Item::Struct(subject.fields(3, random)),
                2 if style == Style::Plain => Item::Field(Field {
                    is_aligned: true,
                    ..Field::plain(subject.fresh_name(), "int @")
                }),
                _ => subject.fields(1, random).remove(0),
            };
            subject.items.push(item);
        }
        subject
    }

    fn fields(&mut self, count: usize, random: &mut Rng) -> Vec<Item> {
        (0..count).map(|_| Item::Field(Field::random(self.fresh_name(), random))).collect()
    }

    pub(super) fn fresh_name(&mut self) -> String {
        self.last_number += 1;
        format!("m{}", self.last_number)
    }

    pub(super) fn definition(&self, name: &str) -> String {
        let tail = if self.has_flexible_tail { "short tail[];" } else { "" };
        let body = format!("struct {name} {{ {}{tail} }}", self.body(&self.items));
        match self.style {
            Style::Plain => format!("{body};\n"),
            Style::Packed => format!("{body} __attribute__((packed));\n"),
            Style::Aligned => format!("{body} __attribute__((aligned(64)));\n"),
            Style::Pragma(limit) => format!("#pragma pack({limit})\n{body};\n#pragma pack()\n"),
        }
    }

    fn body(&self, items: &[Item]) -> String {
        let packed = if self.style == Style::Packed { " __attribute__((packed))" } else { "" };
        let spell = |item: &Item| match item {
            Item::Field(field) if field.is_aligned => {
                format!("{} __attribute__((aligned(32))); ", field.declare(&field.name))
            }
            Item::Field(field) => format!("{}; ", field.declare(&field.name)),
            Item::Struct(inner) => format!("struct {{ {}}}{packed}; ", self.body(inner)),
            Item::Union(inner) => format!("union {{ {}}}{packed}; ", self.body(inner)),
        };
        items.iter().map(spell).collect()
    }

    /// C that compiles only if both structs have every member, with the same types and alignment.
    pub(super) fn same_members(&self, ours: &str, theirs: &str) -> String {
        let mut proof = format!(
            "_Static_assert(_Alignof(struct {ours}) == _Alignof(struct {theirs}), \"{ours}\");\n"
        );
        for (_, field) in self.all_fields() {
            let [a, b] =
                [ours, theirs].map(|owner| format!("((struct {owner} *)0)->{}", field.name));
            let claim = match field.width {
                Some(_) => format!("sizeof({a} + 0) == sizeof({b} + 0)"),
                None if field.name.starts_with("side") => format!("sizeof({a}) == sizeof({b})"),
                None => format!("__builtin_types_compatible_p(__typeof__({a}), __typeof__({b}))"),
            };
            proof += &format!("_Static_assert({claim}, \"{ours}.{}\");\n", field.name);
        }
        proof
    }

    /// Each with the indexes that lead to it.
    pub(super) fn all_fields(&self) -> Vec<(Vec<usize>, Field)> {
        fn collect(items: &[Item], above: &[usize], found: &mut Vec<(Vec<usize>, Field)>) {
            for (index, item) in items.iter().enumerate() {
                let path = [above, &[index]].concat();
                match item {
                    Item::Field(field) => found.push((path, field.clone())),
                    Item::Struct(inner) | Item::Union(inner) => collect(inner, &path, found),
                }
            }
        }
        let mut found = Vec::new();
        collect(&self.items, &[], &mut found);
        found
    }

    /// The items between the braces at `path`, and whether they are a union's.
    pub(super) fn braces(&mut self, path: &[usize]) -> (&mut Vec<Item>, bool) {
        path.iter().fold((&mut self.items, false), |(items, _), &index| match &mut items[index] {
            Item::Struct(inner) => (inner, false),
            Item::Union(inner) => (inner, true),
            Item::Field(_) => unreachable!(),
        })
    }
}
