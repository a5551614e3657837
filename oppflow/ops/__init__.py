"""Which files make up an op. Nothing else knows an op's folders or reads its CMakeLists.txt."""
