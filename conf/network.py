"""The variables that lead a program through a proxy, and name the certificate authorities that it trusts."""

from typing import Final

_PROXIES = ("HTTPS_PROXY", "HTTP_PROXY", "ALL_PROXY", "NO_PROXY")
CERTIFICATE_VARIABLES: Final = ("SSL_CERT_FILE", "SSL_CERT_DIR", "NODE_EXTRA_CA_CERTS")
NETWORK_VARIABLES: Final = (*_PROXIES, *map(str.lower, _PROXIES), *CERTIFICATE_VARIABLES)
