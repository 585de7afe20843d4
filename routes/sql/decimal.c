#include "routes/sql/decimal.h"

#include <stdlib.h>

enum {
    LARGEST_EXPONENT = 1000000
};

static int digit_at(const struct decimal *number, int64_t index)
{
    return index >= 0 && index < number->count ? number->digits[index] : 0;
}

static void set_zero(struct decimal *number, int32_t scale)
{
    number->count = 0;
    number->scale = scale;
    number->negative = false;
}

static void drop_leading_zeros(struct decimal *number)
{
    while (number->count && !number->digits[number->count - 1])
        number->count--;
    number->negative &= number->count > 0;
}

/* digits = digits * factor + addend */
static bool multiply_add(struct decimal *number, uint32_t factor, uint32_t addend)
{
    uint32_t carry = addend;
    for (int32_t i = 0; i < number->count || carry; i++) {
        if (i == DECIMAL_MAX_DIGITS)
            return false;
        carry += (uint32_t)digit_at(number, i) * factor;
        number->digits[i] = (uint8_t)(carry % 10);
        number->count = MAX(number->count, i + 1);
        carry /= 10;
    }
    return true;
}

static bool append_zeros(struct decimal *number, int64_t zeros)
{
    if (!number->count)
        return true;
    if (number->count + zeros > DECIMAL_MAX_DIGITS)
        return false;
    memmove(number->digits + zeros, number->digits, (size_t)number->count);
    memset(number->digits, 0, (size_t)zeros);
    number->count += (int32_t)zeros;
    return true;
}

/* Sets the scale without moving the digits, and multiplies a negative one out. */
static bool place_point(struct decimal *number, int64_t scale)
{
    if (scale > DECIMAL_MAX_DIGITS)
        return false;
    number->scale = (int32_t)MAX(scale, 0);
    return scale >= 0 || (scale > -LARGEST_EXPONENT && append_zeros(number, -scale));
}

void decimal_of_integer(int64_t integer, struct decimal *result)
{
    set_zero(result, 0);
    result->negative = integer < 0;
    for (uint64_t rest = integer < 0 ? 0 - (uint64_t)integer : (uint64_t)integer; rest; rest /= 10)
        result->digits[result->count++] = (uint8_t)(rest % 10);
}

int64_t decimal_to_integer(const struct decimal *number)
{
    uint64_t whole = 0;
    for (int32_t i = number->count - 1; i >= number->scale; i--)
        whole = whole * 10 + number->digits[i];
    return (int64_t)(number->negative ? 0 - whole : whole);
}

double decimal_to_double(const struct decimal *number)
{
    char text[DECIMAL_MAX_TEXT];
    decimal_print(number, text);
    return strtod(text, NULL);
}

static bool take_byte(struct slice *text, uint8_t byte)
{
    if (!text->size || text->data[0] != byte)
        return false;
    *text = (struct slice){text->data + 1, text->size - 1};
    return true;
}

static bool take_digit(struct slice *text, uint32_t *digit)
{
    *digit = text->size ? (uint32_t)text->data[0] - '0' : 10;
    return *digit < 10 && take_byte(text, text->data[0]);
}

/* Whether it is a minus. */
static bool take_sign(struct slice *text)
{
    return !take_byte(text, '+') && take_byte(text, '-');
}

static bool take_exponent(struct slice *text, int64_t *exponent)
{
    *exponent = 0;
    if (!take_byte(text, 'e') && !take_byte(text, 'E'))
        return true;
    bool negative = take_sign(text);
    size_t before = text->size;
    for (uint32_t digit; *exponent < LARGEST_EXPONENT && take_digit(text, &digit);)
        *exponent = *exponent * 10 + digit;
    *exponent = negative ? -*exponent : *exponent;
    return text->size < before;
}

bool decimal_parse(struct slice text, struct decimal *result)
{
    set_zero(result, 0);
    bool negative = take_sign(&text);
    bool has_digit = false;
    bool has_point = false;
    int64_t scale = 0;
    for (uint32_t digit;;) {
        if (take_digit(&text, &digit)) {
            if (!multiply_add(result, 10, digit))
                return false;
            has_digit = true;
            scale += has_point;
        } else if (!has_point && take_byte(&text, '.')) {
            has_point = true;
        } else {
            break;
        }
    }
    result->negative = negative && result->count;
    int64_t exponent;
    return has_digit && take_exponent(&text, &exponent) && !text.size &&
           place_point(result, scale - exponent);
}

size_t decimal_print(const struct decimal *number, char text[DECIMAL_MAX_TEXT])
{
    size_t size = 0;
    if (number->negative)
        text[size++] = '-';
    for (int32_t i = MAX(number->count - 1, number->scale); i >= 0; i--) {
        text[size++] = (char)('0' + digit_at(number, i));
        if (i && i == number->scale)
            text[size++] = '.';
    }
    text[size] = '\0';
    return size;
}

bool decimal_of_bytes(struct slice bytes, int64_t scale, struct decimal *result)
{
    set_zero(result, 0);
    bool negative = bytes.size && bytes.data[0] >= 0x80;
    for (size_t i = 0; i < bytes.size; i++)
        if (!multiply_add(result, 256, bytes.data[i] ^ (negative ? 0xffU : 0)))
            return false;
    result->negative = negative;
    return multiply_add(result, 1, negative) && place_point(result, scale);
}

struct slice decimal_to_bytes(const struct decimal *number, uint8_t room[DECIMAL_MAX_BYTES])
{
    /* A digit takes less than 5/12 of a byte, and the sign takes one bit. */
    uint8_t *end = room + DECIMAL_MAX_BYTES;
    uint8_t *first = end - MIN(number->count * 5 / 12 + 2, DECIMAL_MAX_BYTES);
    memset(first, 0, (size_t)(end - first));
    for (int32_t i = number->count - 1; i >= 0; i--) {
        int32_t carry = number->negative ? -number->digits[i] : number->digits[i];
        for (uint8_t *byte = end; byte-- > first;) {
            carry += *byte * 10;
            *byte = (uint8_t)carry;
            carry = (carry - *byte) / 256;
        }
    }
    while (end - first > 1 && first[0] == (first[1] >= 0x80 ? 0xff : 0))
        first++;
    return (struct slice){first, (size_t)(end - first)};
}

static int compare_sizes(const struct decimal *a, const struct decimal *b)
{
    int32_t lowest = -MAX(a->scale, b->scale);
    for (int32_t place = MAX(a->count - a->scale, b->count - b->scale); place-- > lowest;) {
        int order = digit_at(a, place + a->scale) - digit_at(b, place + b->scale);
        if (order)
            return order;
    }
    return 0;
}

int decimal_compare(const struct decimal *a, const struct decimal *b)
{
    if (a->negative != b->negative)
        return a->negative ? -1 : 1;
    return a->negative ? compare_sizes(b, a) : compare_sizes(a, b);
}

void decimal_negate(struct decimal *number)
{
    number->negative = !number->negative && number->count;
}

static int32_t trailing_zeros(const struct decimal *number)
{
    int32_t zeros = 0;
    while (zeros < number->scale && !digit_at(number, zeros))
        zeros++;
    return zeros;
}

static void drop_places(struct decimal *number, int32_t places)
{
    number->count = MAX(number->count - places, 0);
    number->scale -= places;
    memmove(number->digits, number->digits + places, (size_t)number->count);
}

bool decimal_rescale(struct decimal *number, int64_t scale, enum decimal_rounding rounding)
{
    if (scale >= number->scale)
        return append_zeros(number, scale - number->scale) && place_point(number, scale);
    int32_t places = number->scale - (int32_t)scale;
    if (rounding == DECIMAL_EXACT && trailing_zeros(number) < places)
        return false;
    bool rounds_up = digit_at(number, places - 1) >= 5;
    drop_places(number, places);
    bool fits = multiply_add(number, 1, rounds_up);
    drop_leading_zeros(number);
    return fits;
}

void decimal_trim(struct decimal *number)
{
    drop_places(number, trailing_zeros(number));
}

/* Adds the digits of `other`, times `sign`, to those of `sum`, which must not go below zero. */
static bool add_digits(struct decimal *sum, const struct decimal *other, int sign)
{
    int carry = 0;
    for (int32_t i = 0; i < other->count || carry; i++) {
        if (i == DECIMAL_MAX_DIGITS)
            return false;
        int digit = digit_at(sum, i) + sign * digit_at(other, i) + carry;
        carry = digit < 0 ? -1 : digit / 10;
        sum->digits[i] = (uint8_t)(digit - carry * 10);
        sum->count = MAX(sum->count, i + 1);
    }
    drop_leading_zeros(sum);
    return true;
}

static bool align(struct decimal *a, struct decimal *b)
{
    int32_t scale = MAX(a->scale, b->scale);
    return decimal_rescale(a, scale, DECIMAL_EXACT) && decimal_rescale(b, scale, DECIMAL_EXACT);
}

bool decimal_add(const struct decimal *a, const struct decimal *b, struct decimal *result)
{
    bool a_is_larger = compare_sizes(a, b) >= 0;
    struct decimal smaller = a_is_larger ? *b : *a;
    *result = a_is_larger ? *a : *b;
    return align(result, &smaller) &&
           add_digits(result, &smaller, result->negative == smaller.negative ? 1 : -1);
}

bool decimal_multiply(const struct decimal *a, const struct decimal *b, struct decimal *result)
{
    struct decimal product;
    set_zero(&product, 0);
    uint32_t carry = 0;
    for (int32_t place = 0; a->count && b->count && (place < a->count + b->count - 1 || carry);
         place++, carry /= 10) {
        if (place == DECIMAL_MAX_DIGITS)
            return false;
        for (int32_t i = 0; i < a->count; i++)
            carry += (uint32_t)(a->digits[i] * digit_at(b, place - i));
        product.digits[product.count++] = (uint8_t)(carry % 10);
    }
    product.negative = a->negative != b->negative && product.count;
    int32_t scale = a->scale + b->scale;
    *result = product;
    return place_point(result, scale);
}

/* Long division of the digits of `a`, followed by `zeros` zeros, by the digits of `b`. */
static bool divide_digits(const struct decimal *a, int32_t zeros, const struct decimal *b,
                          struct decimal *quotient, struct decimal *rest)
{
    set_zero(quotient, 0);
    set_zero(rest, b->scale);
    for (int32_t i = a->count - 1; i >= -zeros; i--) {
        uint32_t times = 0;
        if (!b->count || !multiply_add(rest, 10, (uint32_t)digit_at(a, i)))
            return false;
        while (compare_sizes(rest, b) >= 0 && add_digits(rest, b, -1))
            times++;
        if (!multiply_add(quotient, 10, times))
            return false;
    }
    return b->count > 0;
}

bool decimal_divide(const struct decimal *a, const struct decimal *b, int32_t scale,
                    enum decimal_rounding rounding, struct decimal *result)
{
    /* One place more than is kept decides the rounding. */
    int32_t zeros = MAX(scale + 1 + b->scale - a->scale, 0);
    int32_t places = a->scale + zeros - b->scale;
    struct decimal quotient;
    struct decimal rest;
    if (!divide_digits(a, zeros, b, &quotient, &rest) || (rounding == DECIMAL_EXACT && rest.count))
        return false;
    quotient.negative = a->negative != b->negative;
    *result = quotient;
    return place_point(result, places) && decimal_rescale(result, scale, rounding);
}

bool decimal_remainder(const struct decimal *a, const struct decimal *b, struct decimal *result)
{
    struct decimal dividend = *a;
    struct decimal divisor = *b;
    struct decimal quotient;
    if (!align(&dividend, &divisor) || !divide_digits(&dividend, 0, &divisor, &quotient, result))
        return false;
    result->negative = dividend.negative && result->count;
    return true;
}
