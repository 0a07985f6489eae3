#include "config/credentials.h"

#include <stddef.h>

const char *const credential_paths[] = {
    "~/.ssh",
    "~/.gnupg",
    "~/.aws",
    "~/.azure",
    "~/.oci",
    "~/.kube",
    "~/.docker",
    "~/.kaggle",
    "~/.netrc",
    "~/.pgpass",
    "~/.my.cnf",
    "~/.env",
    "~/.envrc",
    "~/.secrets",
    "~/.htpasswd",
    "~/.httr-oauth",
    "~/.Renviron",
    "~/.pypirc",
    "~/.npmrc",
    "~/.boto",
    "~/.s3cfg",
    "~/.databrickscfg",
    "~/.vault-token",
    "~/.git-credentials",
    "~/.password-store",
    "~/.Xauthority",
    "~/.bash_history",
    "~/.zsh_history",
    "~/.mozilla",
    "~/.jupyter",
    "~/.huggingface",
    "~/.cache/huggingface/token",
    "~/.cache/huggingface/stored_tokens",
    "~/.cargo/credentials",
    "~/.cargo/credentials.toml",
    "~/.terraform.d/credentials.tfrc.json",
    "~/.config/gcloud",
    "~/.config/gh",
    "~/.config/git/credentials",
    "~/.config/rclone",
    "~/.config/google-chrome",
    "~/.config/chromium",
    "~/.local/share/keyrings",
    "~/.local/share/python_keyring",
    "~/.local/share/jupyter/runtime",
    "/etc/shadow",
    "/etc/shadow-",
    "/etc/gshadow",
    "/etc/gshadow-",
    "/etc/krb5.keytab",
    "/etc/ssh",
    "/etc/ssl/private",
    "/run/secrets",
    "/var/run/secrets",
    NULL,
};

/* clang-format off */
const char *const credential_names[] = {
    ".env.*", "*.env", "*.pem", "*.key", "*.p12", "*.pfx", "*.ppk", "*.jks", "*.keystore", "*.kdbx",
    "id_rsa*", "id_dsa*", "id_ecdsa*", "id_ed25519*", "credentials", "credentials.json",
    "credentials.y*ml", "client_secret*.json", "service[-_]account*.json", "secrets.json",
    "secrets.toml", "secrets.y*ml", "token.json", "kaggle.json", "kubeconfig", "kernel-*.json", NULL};

const char *const credential_variables[] = {
    "AWS_SHARED_CREDENTIALS_FILE", "GOOGLE_APPLICATION_CREDENTIALS", "KUBECONFIG", "PGPASSFILE",
    "NETRC", NULL};
/* clang-format on */
