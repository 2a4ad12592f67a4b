"""The register: people, their visits, and all that was decided and found. It is a medical record."""

from screening.register.database import Register

__all__ = ["Register"]
