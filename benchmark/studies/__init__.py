"""The chest and fundus studies."""
