//! Keeps the URLs of definitions away from link-local and metadata addresses, where a cloud hands
//! out the worker's own credentials.

use std::net::{IpAddr, Ipv4Addr, Ipv6Addr, SocketAddr};
use std::sync::LazyLock;
use std::time::Duration;

use reqwest::dns::{Addrs, Name, Resolve, Resolving};
use url::{Host, Url};

use crate::Error;

pub const CONNECT_TIMEOUT: Duration = Duration::from_secs(10);
pub const USER_AGENT: &str = concat!("gristmill/", env!("CARGO_PKG_VERSION"));

static IS_LIFTED: LazyLock<bool> =
    LazyLock::new(|| std::env::var_os("GRISTMILL_ALLOW_LINK_LOCAL").is_some_and(|value| value == "1"));

/// Those of Azure, Alibaba and Oracle that are not link-local.
const METADATA: [Ipv4Addr; 3] =
    [Ipv4Addr::new(168, 63, 129, 16), Ipv4Addr::new(100, 100, 100, 200), Ipv4Addr::new(192, 0, 0, 192)];

fn is_forbidden(address: IpAddr) -> bool {
    match address {
        IpAddr::V4(v4) => v4.is_link_local() || METADATA.contains(&v4),
        IpAddr::V6(v6) => match v6.segments() {
            // Amazon's and Google's.
            [0xfd00, 0xec2, ..] | [0xfd20, 0xce, ..] => true,
            // These carry an IPv4 address in their last 32 bits.
            [0, 0, 0, 0, 0, 0 | 0xffff, ..] | [0x64, 0xff9b, ..] => {
                is_forbidden(Ipv4Addr::from(v6.to_bits() as u32).into())
            }
            _ => Ipv6Addr::is_unicast_link_local(&v6),
        },
    }
}

/// Those of a host's addresses that may be reached. It is an error if none is left.
fn permitted(host: &str, mut addresses: Vec<SocketAddr>) -> Result<Vec<SocketAddr>, Error> {
    addresses.retain(|address| *IS_LIFTED || !is_forbidden(address.ip()));
    if addresses.is_empty() { Err(Error::AddressForbidden(host.to_owned())) } else { Ok(addresses) }
}

/// To be called before each request of a [`client`], a redirected one too. A name is checked as it is resolved.
pub fn check_url(url: &Url) -> Result<(), Error> {
    let address: IpAddr = match url.host() {
        Some(Host::Ipv4(address)) => address.into(),
        Some(Host::Ipv6(address)) => address.into(),
        Some(Host::Domain(_)) | None => return Ok(()),
    };
    permitted(&address.to_string(), vec![(address, 0).into()]).map(drop)
}

/// A client must connect to exactly these addresses, so that a name cannot change after its check.
pub async fn resolve(host: &str) -> Result<Vec<SocketAddr>, Box<dyn std::error::Error + Send + Sync>> {
    let found = tokio::net::lookup_host((host, 0)).await?.collect();
    Ok(permitted(host, found)?)
}

struct Guard;

impl Resolve for Guard {
    fn resolve(&self, name: Name) -> Resolving {
        Box::pin(async move { Ok(Box::new(resolve(name.as_str()).await?.into_iter()) as Addrs) })
    }
}

/// It follows no redirect, and leaves a compressed body as it is.
pub fn client() -> reqwest::ClientBuilder {
    let builder = reqwest::Client::builder().no_gzip().no_deflate().no_brotli().no_zstd();
    let builder = builder.redirect(reqwest::redirect::Policy::none()).dns_resolver(Guard);
    builder.connect_timeout(CONNECT_TIMEOUT).user_agent(USER_AGENT)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_spelling_of_a_metadata_address_is_refused() {
        let passes = |host: &str| check_url(&format!("http://{host}/").parse().unwrap()).is_ok();
        let forbidden = "169.254.169.254 2852039166 0xa9.0xfe.0251.254 169.254.1 a:b@169.254.170.2:80 168.63.129.16 \
            100.100.100.200 [fe80::1] [fd00:ec2::254] [::ffff:169.254.169.254] [64:ff9b::a9fe:a9fe]";
        assert_eq!(forbidden.split_whitespace().find(|host| passes(host)), None);
        assert!(
            ["127.0.0.1", "10.0.0.1", "[::1]", "[fd12::1]", "169.255.0.1", "a.example"]
                .into_iter()
                .all(passes)
        );
    }

    #[test]
    fn a_name_keeps_only_its_other_addresses() {
        let [link_local, private] = ["169.254.169.254:0", "10.0.0.1:0"].map(|text| text.parse().unwrap());
        assert_eq!(permitted("a.example", vec![link_local, private]).unwrap(), [private]);
        assert!(permitted("a.example", vec![link_local]).unwrap_err().to_string().contains("'a.example'"));
    }
}
