"""The reviewer: a model that is asked last, and whose words count only when validated."""
