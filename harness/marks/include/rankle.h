/* Lets a program under rankle end a round and report wrong data. Outside rankle both functions do nothing.
 *
 * This is C99 and C++, and there is no library to link. `rankle header` prints this file.
 *
 * SPDX-License-Identifier: MIT OR Apache-2.0
 */
#ifndef RANKLE_H
#define RANKLE_H

#if defined(__linux__) && defined(__GNUC__) && (defined(__x86_64__) || defined(__aarch64__))

#include <stdarg.h>
#include <stdio.h>

/* The library that rankle preloads exports functions of the same names, so these two have other symbols. */

/* Ends a round: a piece of work after which the program should hold no more than after the one before. */
static inline void rankle_end_round(void) __asm__("rankle_end_round_in_header");

/* Reports wrong data, in words that are formatted as by printf. The program goes on. */
static inline void rankle_wrong_data(const char *format, ...) __asm__("rankle_wrong_data_in_header")
    __attribute__((format(printf, 1, 2)));

/* Sets `pointer` to the preloaded function `name`, or to null, from the global offset table. A weak declaration would
 * always be null in a program that is not position-independent, and dlsym needs -ldl before glibc 2.34. */
#ifdef __x86_64__
#define RANKLE_FIND(pointer, name) \
    __asm__(".weak " name "\n\t{movq " name "@GOTPCREL(%%rip), %0|mov %0, [rip + " name "@GOTPCREL]}" : "=r"(pointer))
#else
#define RANKLE_FIND(pointer, name) \
    __asm__(".weak " name "\n\tadrp %0, :got:" name "\n\tldr %0, [%0, :got_lo12:" name "]" : "=r"(pointer))
#endif

static inline void rankle_end_round(void) {
    void (*end_round)(void);
    RANKLE_FIND(end_round, "rankle_end_round");
    if (end_round) end_round();
}

static inline void rankle_wrong_data(const char *format, ...) {
    void (*wrong_data)(const char *);
    char text[1024];
    va_list arguments;
    RANKLE_FIND(wrong_data, "rankle_wrong_data");
    if (!wrong_data) return;
    va_start(arguments, format);
    if (vsnprintf(text, sizeof text, format, arguments) < 0) text[0] = '\0';
    va_end(arguments);
    wrong_data(text);
}

#undef RANKLE_FIND

#else /* rankle does not run here. */

static inline void rankle_end_round(void) {}
static inline void rankle_wrong_data(const char *format, ...) { (void)format; }

#endif
#endif
