//! RabbitMQ's options for lists: paging, a filter on the name, sorting and columns.

use std::cmp::Ordering;
use std::io::Write;

use axum::extract::FromRequestParts;
use axum::http::header::CONTENT_TYPE;
use axum::http::request::Parts;
use axum::response::{IntoResponse, Response};
use fancy_regex::{Regex, RegexBuilder};
use serde::Deserialize;
use serde_json::{Map, Value, json};

use crate::extract::{Query, flag};
use crate::{ApiError, ApiResult, blocking};

const DEFAULT_PAGE_SIZE: usize = 100;
const MAX_PAGE_SIZE: usize = 500;
const MAX_FILTER_BYTES: usize = 4096;
/// How often a pattern with look-around may backtrack on one name.
const MAX_BACKTRACKS: usize = 10_000;
const MAX_COMPILED_PATTERN_BYTES: usize = 1 << 20;
const MAX_COLUMNS: usize = 256;

/// An item of a list. Only the items of the page that is asked for are rendered, unless sorting needs them.
pub trait Row: Send + 'static {
    /// What the filter reads.
    fn name(&self) -> &str;

    fn render(&self) -> Value;

    /// The field at a dotted path. A long list answers for its usual columns without rendering.
    fn field(&self, path: &str) -> Value {
        field(&self.render(), path).cloned().unwrap_or_default()
    }
}

impl Row for Value {
    fn name(&self) -> &str {
        self["name"].as_str().unwrap_or_default()
    }

    fn render(&self) -> Value {
        self.clone()
    }

    fn field(&self, path: &str) -> Value {
        field(self, path).cloned().unwrap_or_default()
    }
}

/// The list options of a request's query.
#[derive(Debug, Default, Deserialize)]
#[serde(default)]
pub struct Listing {
    page: Option<usize>,
    page_size: Option<usize>,
    name: String,
    #[serde(deserialize_with = "flag")]
    use_regex: bool,
    sort: String,
    #[serde(deserialize_with = "flag")]
    sort_reverse: bool,
    columns: String,
}

impl<S: Send + Sync> FromRequestParts<S> for Listing {
    type Rejection = ApiError;

    async fn from_request_parts(parts: &mut Parts, state: &S) -> ApiResult<Self> {
        let Query::<Self>(listing) = Query::from_request_parts(parts, state).await?;
        Err(ApiError::bad_request(match listing {
            Self { page: Some(0), .. } => "page starts at 1".to_owned(),
            Self { page_size: Some(size), .. } if !(1..=MAX_PAGE_SIZE).contains(&size) => {
                format!("page_size must be from 1 to {MAX_PAGE_SIZE}")
            }
            _ if listing.name.len() > MAX_FILTER_BYTES => format!("name is longer than {MAX_FILTER_BYTES} bytes"),
            _ if listing.columns.split(',').count() > MAX_COLUMNS => format!("there are over {MAX_COLUMNS} columns"),
            _ => return Ok(listing),
        }))
    }
}

impl Listing {
    /// Answers with `rows`, in their own order unless another is asked for: an array, or with `page` one page.
    pub async fn respond<R: Row>(self, rows: Vec<R>) -> ApiResult<Response> {
        self.respond_with(|| Ok(rows)).await
    }

    /// The same, for rows that take time to gather. That is done off the threads that serve clients.
    pub async fn respond_with<R: Row>(
        self,
        gather: impl FnOnce() -> ApiResult<Vec<R>> + Send + 'static,
    ) -> ApiResult<Response> {
        let body = blocking(move || self.write(gather()?)).await?;
        Ok(([(CONTENT_TYPE, "application/json")], body).into_response())
    }

    /// The page that is asked for, or the first, and its size.
    pub fn page(&self) -> (usize, usize) {
        (self.page.unwrap_or(1), self.page_size.unwrap_or(DEFAULT_PAGE_SIZE))
    }

    /// Keeps the columns of one object that are asked for.
    pub fn select(&self, object: Value) -> Value {
        if self.columns.is_empty() {
            return object;
        }
        let mut kept = Value::Object(Map::new());
        for path in self.columns.split(',').map(str::trim) {
            if let Some(value) = field(&object, path) {
                *path.split('.').fold(&mut kept, |parent, name| &mut parent[name]) = value.clone();
            }
        }
        kept
    }

    fn write<R: Row>(&self, rows: Vec<R>) -> ApiResult<Vec<u8>> {
        let total_count = rows.len();
        let rows = self.sorted(self.filtered(rows)?);
        if self.page.is_none() {
            // One row at a time, since a tree of values takes many times the memory of its text.
            let mut body = vec![b'['];
            for (index, row) in rows.iter().enumerate() {
                let comma = if index == 0 { "" } else { "," };
                write!(body, "{comma}{}", self.select(row.render())).expect("a vector takes every write");
            }
            body.push(b']');
            return Ok(body);
        }
        let (page, page_size) = self.page();
        let page_count = rows.len().div_ceil(page_size);
        if page > page_count.max(1) {
            return Err(ApiError::bad_request(format!("page {page} is out of range: there are {page_count}")));
        }
        let shown = rows.iter().skip((page - 1) * page_size).take(page_size);
        let items: Vec<_> = shown.map(|row| self.select(row.render())).collect();
        Ok(self.paged(items, rows.len(), total_count).to_string().into_bytes())
    }

    /// One page's items, with the counts of all that passed the filter and of all.
    pub fn paged(&self, items: Vec<Value>, filtered_count: usize, total_count: usize) -> Value {
        let (page, page_size) = self.page();
        let mut body = json!({
            "page": page,
            "page_size": page_size,
            "page_count": filtered_count.div_ceil(page_size),
            "item_count": items.len(),
            "filtered_count": filtered_count,
            "total_count": total_count,
        });
        body["items"] = items.into();
        body
    }

    /// As on RabbitMQ, only a paged list is filtered.
    fn filtered<R: Row>(&self, rows: Vec<R>) -> ApiResult<Vec<R>> {
        if self.page.is_none() || self.name.is_empty() {
            return Ok(rows);
        }
        let invalid = |error| ApiError::bad_request(format!("name is not a usable regular expression: {error}"));
        let (pattern, mut kept) = (self.pattern().map_err(invalid)?, Vec::new());
        for row in rows {
            if pattern.is_match(row.name()).map_err(invalid)? {
                kept.push(row);
            }
        }
        Ok(kept)
    }

    fn pattern(&self) -> Result<Regex, fancy_regex::Error> {
        let text = if self.use_regex { self.name.as_str().into() } else { fancy_regex::escape(&self.name) };
        RegexBuilder::new(&format!("(?i){text}"))
            .backtrack_limit(MAX_BACKTRACKS)
            .delegate_size_limit(MAX_COMPILED_PATTERN_BYTES)
            .build()
    }

    fn sorted<R: Row>(&self, mut rows: Vec<R>) -> Vec<R> {
        if !self.sort.is_empty() {
            let mut keyed: Vec<_> = rows.into_iter().map(|row| (row.field(&self.sort), row)).collect();
            keyed.sort_by(|a, b| compare(&a.0, &b.0));
            rows = keyed.into_iter().map(|(_, row)| row).collect();
        }
        if self.sort_reverse {
            rows.reverse();
        }
        rows
    }
}

/// The part of `object` at a dotted path.
pub fn field<'a>(object: &'a Value, path: &str) -> Option<&'a Value> {
    path.split('.').try_fold(object, |parent, name| parent.get(name))
}

/// What is missing comes first, then flags, numbers and text.
fn compare(a: &Value, b: &Value) -> Ordering {
    let number = |value: &Value| value.as_f64().unwrap_or(f64::NEG_INFINITY);
    a.as_str().cmp(&b.as_str()).then(number(a).total_cmp(&number(b))).then(a.as_bool().cmp(&b.as_bool()))
}
