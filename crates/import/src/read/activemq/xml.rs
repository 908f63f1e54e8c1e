//! Spring's XML as a tree. Prefixes are dropped, since no two of its vocabularies clash in what is read here.

use quick_xml::escape::unescape;
use quick_xml::events::{BytesStart, Event};
use quick_xml::{Reader, XmlVersion};

use crate::read::{File, ReadError};

const MAX_DEPTH: usize = 64;

#[derive(Default)]
pub struct Element {
    pub name: String,
    pub attributes: Vec<(String, String)>,
    pub children: Vec<Element>,
    pub text: String,
}

impl Element {
    pub fn parse(file: &File) -> Result<Self, ReadError> {
        let mut reader = Reader::from_str(&file.text);
        reader.config_mut().expand_empty_elements = true;
        // The document, and each open element with where it starts.
        let mut open = vec![(Self::default(), 0)];
        loop {
            let start = reader.buffer_position() as usize;
            let wrong = |at, cause: &str| file.error(Some(file.line_at(at)), cause);
            let event =
                reader.read_event().map_err(|error| wrong(reader.error_position() as usize, &error.to_string()))?;
            let (depth, (inner, opened)) = (open.len() - 1, open.last_mut().expect("the document stays open"));
            match event {
                Event::Start(_) if depth == MAX_DEPTH => {
                    return Err(wrong(start, &format!("elements nest more than {MAX_DEPTH} deep")));
                }
                Event::Start(_) if depth == 0 && !inner.children.is_empty() => {
                    return Err(wrong(start, "a second root element begins"));
                }
                Event::Start(tag) => open.push((Self::open(&tag).map_err(|cause| wrong(start, &cause))?, start)),
                Event::End(_) => {
                    let (closed, _) = open.pop().expect("the reader pairs the tags");
                    open.last_mut().expect("the document stays open").0.children.push(closed);
                }
                Event::Text(text) => inner.text += &text.xml10_content(),
                Event::CData(text) => inner.text += &text.xml10_content(),
                Event::GeneralRef(name) => {
                    let unknown = |_| wrong(start, "an entity is unknown; write its text in its place, and & as &amp;");
                    inner.text += &unescape(&format!("&{};", &*name)).map_err(unknown)?;
                }
                Event::Eof if depth > 0 => {
                    let opened = file.line_at(*opened);
                    return Err(wrong(start, &format!("the file ends within <{}> of line {opened}", inner.name)));
                }
                Event::Eof => return inner.children.pop().ok_or_else(|| wrong(start, "the file has no element")),
                _ => {}
            }
        }
    }

    /// The parser's own errors may quote a value, and so a password.
    fn open(tag: &BytesStart<'_>) -> Result<Self, String> {
        let mut element = Self { name: tag.local_name().into_inner().into(), ..Self::default() };
        for attribute in tag.attributes() {
            let malformed = |_| format!("an attribute of <{}> is repeated, or lacks its = or quotes", element.name);
            let attribute = attribute.map_err(malformed)?;
            let name = attribute.key.local_name().into_inner();
            let value = attribute.normalized_value(XmlVersion::Implicit1_0);
            let value = value.map_err(|_| format!("the attribute {name} has an unknown entity; write & as &amp;"))?;
            if attribute.key.as_namespace_binding().is_none() && name != "schemaLocation" {
                element.attributes.push((name.into(), value.into_owned()));
            }
        }
        Ok(element)
    }

    pub fn attribute(&self, name: &str) -> Option<&str> {
        self.attributes.iter().find(|(key, _)| key == name).map(|(_, value)| value.as_str())
    }

    /// This element and all within it, in the file's order.
    pub fn all(&self) -> impl Iterator<Item = &Self> {
        let mut waiting = vec![self];
        std::iter::from_fn(move || waiting.pop().inspect(|next| waiting.extend(next.children.iter().rev())))
    }

    pub fn named<'a>(&'a self, name: &'a str) -> impl Iterator<Item = &'a Self> {
        self.all().filter(move |element| element.name == name)
    }

    /// What it is, whether it is written as `<simpleAuthenticationPlugin>` or as a `<bean>` of that class.
    pub fn kind(&self) -> &str {
        self.attribute("class")
            .filter(|_| self.name == "bean")
            .map_or(&self.name, |class| class.rsplit_once('.').map_or(class, |(_, name)| name))
    }

    pub fn is(&self, kind: &str) -> bool {
        self.kind().eq_ignore_ascii_case(kind)
    }

    /// A setting in any of Spring's spellings: an attribute, a `<property>`, or an element of its name.
    pub fn setting(&self, name: &str) -> Option<&str> {
        self.attribute(name).or_else(|| self.values(name).next())
    }

    /// The texts that a `<property>` or an element of this name holds.
    pub fn values<'a>(&'a self, name: &str) -> impl Iterator<Item = &'a str> + use<'a> {
        let is_it =
            |child: &&Self| child.name == name || child.name == "property" && child.attribute("name") == Some(name);
        let within = self.children.iter().find(is_it).into_iter().flat_map(Self::all);
        within.map(|element| element.attribute("value").unwrap_or(element.text.trim())).filter(|text| !text.is_empty())
    }
}
