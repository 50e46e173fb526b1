//! The settings with which definitions name an identity or a Key Vault.

use gristmill_definitions::description::{Kind, Setting};

pub const ENCRYPTED_CREDENTIAL: Setting = Setting::secret(
    "encryptedCredential",
    "Only Azure can open it, so an override must give the credentials.",
);

const TENANT: Setting = Setting::text("tenant", "The service principal's tenant.");
const PRINCIPAL_ID: Setting = Setting::text("servicePrincipalId", "The service principal's client id.");
const PRINCIPAL_KEY: Setting = Setting::secret("servicePrincipalKey", "The service principal's key.");

/// All that [`Identity::from_settings`](crate::Identity::from_settings) asks for.
pub const IDENTITY_SETTINGS: &[Setting] = &[
    Setting::new("credential", Kind::Any, "A reference to one of the factory's credentials."),
    Setting::new("credentials", Kind::Any, "Another name for 'credential'."),
    TENANT,
    PRINCIPAL_ID,
    Setting::secret(PRINCIPAL_ID.name, "The client id may be kept as a secret is."),
    PRINCIPAL_KEY,
    Setting::secret("servicePrincipalCredential", "Another name for 'servicePrincipalKey'."),
    Setting::new(
        "servicePrincipalCredentialType",
        Kind::Choice(&["ServicePrincipalKey", "ServicePrincipalCert"]),
        "What the service principal has. Gristmill needs a key.",
    ),
    Setting::new(
        "azureCloudType",
        Kind::Choice(&["AzurePublic", "AzureChina", "AzureUsGovernment"]),
        "The cloud in which the service principal signs in.",
    ),
    ENCRYPTED_CREDENTIAL,
    Setting::secret("servicePrincipalEmbeddedCert", NEEDS_KEY).ignored(),
    Setting::secret("servicePrincipalEmbeddedCertPassword", NEEDS_KEY).ignored(),
    AUTHENTICATION_TYPE,
];

const NEEDS_KEY: &str = "A service principal signs in with its key.";

/// For a store whose other settings say how it signs in.
pub const AUTHENTICATION_TYPE: Setting =
    Setting::text("authenticationType", "Which other settings are there says as much.").ignored();

/// The same service principal, as the overrides skeleton shows it. It stands before [`IDENTITY_SETTINGS`].
pub const PRINCIPAL_EXAMPLE: &[Setting] =
    &[TENANT.example("TENANT"), PRINCIPAL_ID.example("ID"), PRINCIPAL_KEY.example("")];

/// What a Key Vault has beside its identity.
pub const VAULT_SETTINGS: &[Setting] = &[Setting::new("baseUrl", Kind::Url, "The vault's address.")
    .required()
    .example("https://VAULT.vault.azure.net")];
