/* The quantized packet format, which holds a position as a quadrant and steps within it, and a velocity in tenths.
 * tidelock/formats.h declares its encoders and decoders. */
#pragma once

#include <stdint.h>

/* Converts a finite velocity to the 16-bit integer in a packet, saturating. */
int16_t tl_quant_velocity_steps(float velocity);
float tl_quant_velocity_of(int16_t steps);
