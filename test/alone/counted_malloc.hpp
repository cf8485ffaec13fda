// Counts the calls of malloc and its relatives in a whole process. Only one source of a program may include this.
#pragma once

#include <atomic>
#include <cerrno>
#include <cstddef>
#include <cstdint>

#ifdef __has_feature
#define SYMGRAD_HAS_FEATURE(feature) __has_feature(feature)
#else
#define SYMGRAD_HAS_FEATURE(feature) 0
#endif
#if defined(__SANITIZE_THREAD__) || SYMGRAD_HAS_FEATURE(thread_sanitizer)
#define SYMGRAD_THREAD_SANITIZER
#endif

namespace symgrad::test {

inline constinit std::atomic<std::int64_t> malloc_calls = 0;

// TSan need not call its hooks from aligned_alloc or posix_memalign.
#ifdef SYMGRAD_THREAD_SANITIZER
inline constexpr bool counts_aligned_malloc = false;
#else
inline constexpr bool counts_aligned_malloc = true;
#endif

}  // namespace symgrad::test

// NOLINTBEGIN(misc-definitions-in-headers): an inline function would not replace the C library's.
extern "C" {
#if defined(SYMGRAD_THREAD_SANITIZER) || defined(__SANITIZE_ADDRESS__) || SYMGRAD_HAS_FEATURE(address_sanitizer)

// A sanitizer has replaced malloc itself, and tells of its calls.
int __sanitizer_install_malloc_and_free_hooks(void (*)(const volatile void*, std::size_t),
                                              void (*)(const volatile void*));

[[gnu::constructor]] void install_malloc_counter() {
  __sanitizer_install_malloc_and_free_hooks([](const volatile void*, std::size_t) { ++symgrad::test::malloc_calls; },
                                            [](const volatile void*) {});
}

#else

// glibc's own allocator, under the names that a program does not replace.
void* __libc_malloc(std::size_t bytes);
void* __libc_calloc(std::size_t count, std::size_t bytes);
void* __libc_realloc(void* memory, std::size_t bytes);
void* __libc_memalign(std::size_t alignment, std::size_t bytes);

void* malloc(std::size_t bytes) noexcept {
  ++symgrad::test::malloc_calls;
  return __libc_malloc(bytes);
}

void* calloc(std::size_t count, std::size_t bytes) noexcept {
  ++symgrad::test::malloc_calls;
  return __libc_calloc(count, bytes);
}

void* realloc(void* memory, std::size_t bytes) noexcept {
  ++symgrad::test::malloc_calls;
  return __libc_realloc(memory, bytes);
}

void* memalign(std::size_t alignment, std::size_t bytes) noexcept {
  ++symgrad::test::malloc_calls;
  return __libc_memalign(alignment, bytes);
}

void* aligned_alloc(std::size_t alignment, std::size_t bytes) noexcept { return memalign(alignment, bytes); }

int posix_memalign(void** memory, std::size_t alignment, std::size_t bytes) noexcept {
  *memory = memalign(alignment, bytes);
  return *memory == nullptr ? ENOMEM : 0;
}

#endif
}
// NOLINTEND(misc-definitions-in-headers)
