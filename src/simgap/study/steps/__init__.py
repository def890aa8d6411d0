"""The cached steps that a study is made of."""
