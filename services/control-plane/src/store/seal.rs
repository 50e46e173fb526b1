//! Encrypts what may hold secrets: AES-256-GCM, stored as Base64 of the nonce and the ciphertext.

use aws_lc_rs::aead::{AES_256_GCM, Aad, LessSafeKey, NONCE_LEN, Nonce, UnboundKey};
use aws_lc_rs::hmac;
use base64::prelude::*;
use serde::Serialize;
use serde::de::DeserializeOwned;

use super::files::KEY_LENGTH;
use super::{Error, Result};

pub(super) struct Seal(LessSafeKey, hmac::Key);

impl Seal {
    pub fn new(key: &[u8; KEY_LENGTH]) -> Result<Self> {
        let cipher = UnboundKey::new(&AES_256_GCM, key).map_err(|_| Error::Key)?;
        let derived = hmac::sign(&hmac::Key::new(hmac::HMAC_SHA256, key), b"fingerprints");
        Ok(Self(LessSafeKey::new(cipher), hmac::Key::new(hmac::HMAC_SHA256, derived.as_ref())))
    }

    pub fn fingerprint(&self, text: &str) -> String {
        BASE64_URL_SAFE_NO_PAD.encode(&hmac::sign(&self.1, text.as_bytes()).as_ref()[..18])
    }

    pub fn close(&self, value: &impl Serialize) -> Result<String> {
        let (mut nonce, mut bytes) = ([0; NONCE_LEN], serde_json::to_vec(value)?);
        // The cipher library's own generator takes tens of milliseconds to start, which a short run would notice.
        getrandom::fill(&mut nonce).map_err(|_| Error::Key)?;
        self.0
            .seal_in_place_append_tag(Nonce::assume_unique_for_key(nonce), Aad::empty(), &mut bytes)
            .map_err(|_| Error::Key)?;
        Ok(BASE64_STANDARD.encode([&nonce[..], &bytes].concat()))
    }

    pub fn open<T: DeserializeOwned>(&self, sealed: &str) -> Result<T> {
        let mut bytes = BASE64_STANDARD.decode(sealed).map_err(|_| Error::Key)?;
        let (nonce, text) = bytes.split_first_chunk_mut().ok_or(Error::Key)?;
        let plain = self
            .0
            .open_in_place(Nonce::assume_unique_for_key(*nonce), Aad::empty(), text)
            .map_err(|_| Error::Key)?;
        Ok(serde_json::from_slice(plain)?)
    }
}

#[test]
fn only_its_own_key_opens_a_seal() {
    let sealed = Seal::new(&[1; KEY_LENGTH]).unwrap().close(&"secret").unwrap();
    assert_eq!(Seal::new(&[1; KEY_LENGTH]).unwrap().open::<String>(&sealed).unwrap(), "secret");
    assert!(matches!(Seal::new(&[2; KEY_LENGTH]).unwrap().open::<String>(&sealed), Err(Error::Key)));
}
