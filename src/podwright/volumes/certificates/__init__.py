"""The projected sources podCertificate and clusterTrustBundle."""
