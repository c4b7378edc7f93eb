//! The cookies of one video.

use http::{HeaderMap, HeaderValue, header};
use meshdog_core::lock;
use meshdog_core::video::Cookie;
use std::sync::Mutex;
use url::Url;

/// How many cookies a site may add while a video plays, and how long each may be.
const MOST_ADDED: usize = 32;
const LONGEST_COOKIE: usize = 4096;

pub struct Jar {
    cookies: Mutex<Vec<Cookie>>,
    capacity: usize,
}

impl Jar {
    pub fn new(cookies: Vec<Cookie>) -> Self {
        Self { capacity: cookies.len() + MOST_ADDED, cookies: Mutex::new(cookies) }
    }

    /// The `Cookie` header for a request to `url`.
    pub fn header(&self, url: &Url) -> Option<HeaderValue> {
        let cookies = lock(&self.cookies);
        let pairs = cookies.iter().filter(|it| belongs(it, url)).map(|it| format!("{}={}", it.name, it.value.expose()));
        let mut value = HeaderValue::try_from(pairs.collect::<Vec<_>>().join("; ")).ok()?;
        value.set_sensitive(true);
        Some(value).filter(|value| !value.is_empty())
    }

    /// Keeps what a response from `url` sets, as CDNs do with a playlist's token. A new cookie is for that host alone,
    /// since to widen it safely would take the list of public suffixes.
    pub fn store(&self, url: &Url, headers: &HeaderMap) {
        let lines = headers.get_all(header::SET_COOKIE).iter().filter(|line| line.len() <= LONGEST_COOKIE);
        for new in lines.filter_map(|line| parse(line.to_str().ok()?, url)) {
            let mut cookies = lock(&self.cookies);
            let has_room = cookies.len() < self.capacity;
            match cookies.iter_mut().find(|it| it.name == new.name && it.path == new.path && belongs(it, url)) {
                Some(known) => known.value = new.value,
                None if has_room => cookies.push(new),
                None => {}
            }
        }
    }
}

fn parse(line: &str, url: &Url) -> Option<Cookie> {
    let mut fields = line.split(';').map(str::trim);
    let (name, value) = fields.next()?.split_once('=')?;
    let attribute = |wanted: &str| {
        let mut pairs = fields.clone().map(|field| field.split_once('=').unwrap_or((field, "")));
        pairs.find(|(name, _)| name.eq_ignore_ascii_case(wanted)).map(|(_, value)| value)
    };
    let folder = url.path().rsplit_once('/')?.0;
    Some(Cookie {
        name: name.into(),
        value: value.into(),
        domain: url.host_str()?.into(),
        path: attribute("path").unwrap_or(folder).into(),
        is_secure: attribute("secure").is_some(),
    })
}

/// The rules of RFC 6265, section 5.4.
fn belongs(cookie: &Cookie, url: &Url) -> bool {
    let host = url.host_str().unwrap_or_default();
    let domain = cookie.domain.to_ascii_lowercase();
    let is_its_host = match domain.strip_prefix('.') {
        Some(parent) => host == parent || (url.domain().is_some() && host.ends_with(&domain)),
        None => host == domain,
    };
    let rest = url.path().strip_prefix(&cookie.path);
    let is_its_path = rest.is_some_and(|rest| rest.is_empty() || rest.starts_with('/') || cookie.path.ends_with('/'));
    is_its_host && is_its_path && (!cookie.is_secure || url.scheme() == "https")
}

#[cfg(test)]
mod tests {
    use super::*;

    fn cookie(domain: &str, path: &str) -> Cookie {
        Cookie { name: "a".into(), value: "1".into(), domain: domain.into(), path: path.into(), is_secure: false }
    }

    #[test]
    fn a_cookie_goes_only_where_it_belongs() {
        let secure = Cookie { is_secure: true, ..cookie("site.example", "/") };
        let sent = [
            ("its host", cookie("site.example", "/"), "http://SITE.example/a"),
            ("a host under its domain", cookie(".site.example", "/"), "http://cdn.site.example/"),
            ("its domain itself", cookie(".Site.example", "/"), "http://site.example/"),
            ("under its path", cookie("site.example", "/a"), "http://site.example/a/b"),
            ("secure, over TLS", secure.clone(), "https://site.example/"),
        ];
        let withheld = [
            ("a host under its host", cookie("site.example", "/"), "http://cdn.site.example/"),
            ("a name that only ends alike", cookie(".site.example", "/"), "http://othersite.example/"),
            ("an address that ends alike", cookie(".0.0.1", "/"), "http://127.0.0.1/"),
            ("a path that only starts alike", cookie("site.example", "/a"), "http://site.example/ab"),
            ("secure, in the clear", secure, "http://site.example/"),
        ];
        for (name, cookie, url) in sent {
            assert_eq!(Jar::new(vec![cookie]).header(&url.parse().unwrap()).expect(name), "a=1");
        }
        for (name, cookie, url) in withheld {
            assert_eq!(Jar::new(vec![cookie]).header(&url.parse().unwrap()), None, "{name}");
        }
    }

    #[test]
    fn a_site_can_set_cookies_for_itself_alone() {
        let jar = Jar::new(vec![cookie("one.example", "/")]);
        let set = |url: &str, line: &str| {
            jar.store(&url.parse().unwrap(), &HeaderMap::from_iter([(header::SET_COOKIE, line.parse().unwrap())]));
        };
        set("http://two.example/x", "a=2; Path=/; Domain=one.example");
        set("http://one.example/x", "b=3");
        set("http://one.example/x", "b=4");
        assert_eq!(jar.header(&"http://one.example/y".parse().unwrap()).unwrap(), "a=1; b=4");
    }
}
