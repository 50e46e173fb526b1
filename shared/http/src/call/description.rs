//! The settings of an [`Endpoint`](super::Endpoint) and of a [`Call`](super::Call).

use gristmill_credentials::IDENTITY_SETTINGS;
use gristmill_definitions::description::{Kind, Setting};

use super::endpoint::KINDS;

const KIND_NAMES: [&str; KINDS.len()] = {
    let (mut names, mut index) = ([""; KINDS.len()], 0);
    while index < KINDS.len() {
        names[index] = KINDS[index].0;
        index += 1;
    }
    names
};

/// Each owner has its own name for this setting.
pub const fn sign_in_kind(name: &'static str) -> Setting {
    Setting::new(name, Kind::Choice(&KIND_NAMES), "How to sign in. Gristmill has no Digest and no Windows.")
}

/// What the kinds of sign-in need, beside [`IDENTITY_SETTINGS`].
pub const SIGN_IN: &[Setting] = &[
    Setting::text(
        "userName",
        "The user for Basic, or the client id of a service principal with 'userTenant'.",
    ),
    Setting::secret("password", "That of the user or of the certificate, or the service principal's key."),
    Setting::text("userTenant", "The tenant of a service principal that is named in 'userName'."),
    Setting::secret("pfx", "A client certificate, as base64 of PKCS #12."),
    Setting::secret("embeddedCertData", "Another name for 'pfx'."),
    Setting::text("certThumbprint", "Give the certificate itself, in 'embeddedCertData'.").ignored(),
    Setting::text("resource", "What the token is for."),
    Setting::text("aadResourceId", "Another name for 'resource'."),
    Setting::text("resourceId", "Another name for 'resource'."),
    Setting::new("tokenEndpoint", Kind::Url, "Where an OAuth client gets its token."),
    Setting::text("clientId", "The OAuth client's id."),
    Setting::secret("clientSecret", "The OAuth client's secret."),
    Setting::text("scope", "What the OAuth client asks for."),
];

/// Of a linked service that [`Endpoint::of_store`](super::Endpoint::of_store) reads, beside [`SIGN_IN`].
pub const SERVER: &[Setting] = &[
    Setting::new("url", Kind::Url, "The base URL. Credentials go to its server, and to no other.")
        .required()
        .example("http://127.0.0.1:8080"),
    sign_in_kind("authenticationType").example("Anonymous"),
    Setting::new("authHeaders", Kind::Map(&Kind::Secret), "Headers that hold credentials."),
    Setting::flag("enableServerCertificateValidation", true, "Checks the server's certificate."),
];

/// Of each place that [`Call::from_settings`](super::Call::from_settings) looks in.
pub const REQUEST: &[Setting] = &[
    Setting::new("requestMethod", Kind::Choice(&["GET", "POST"]), "The request's method.").default("GET"),
    Setting::new(
        "additionalHeaders",
        Kind::Any,
        "Headers, as an object or a line of 'Name: value' for each.",
    ),
    Setting::new("requestBody", Kind::Any, "The body of a POST."),
    Setting::new(
        "requestTimeout",
        Kind::Timespan,
        "The longest wait for an answer, and for each further part of it.",
    )
    .default("00:01:40")
    .zero_is_unset(),
    Setting::new("httpRequestTimeout", Kind::Timespan, "Takes the place of 'requestTimeout'.")
        .zero_is_unset(),
];

/// What a Web activity has for its own address and credentials.
pub const ACTIVITY_SETTINGS: &[Setting] = &[
    Setting::new("url", Kind::Url, "The URL. It is required unless a Fabric connection has it."),
    Setting::object(
        "authentication",
        "How to sign in there.",
        &[&[sign_in_kind("type")], SIGN_IN, IDENTITY_SETTINGS],
    ),
    Setting::flag("disableCertValidation", false, "Trusts any certificate of the server."),
];
