/* What a statement can do, by the server's own grammar. */
#ifndef TL_RPC_CLIENT_EFFECT_H
#define TL_RPC_CLIENT_EFFECT_H

/* All but the last are safe to repeat: they read, only raise something, or change the session,
 * which resuming rolls back to what the client has seen. */
enum tl_core_effect {
    TL_EFFECT_READS_OR_RISES, /* also every call that is not a statement */
    TL_EFFECT_SUBSCRIBES,
    TL_EFFECT_SETS,
    TL_EFFECT_BEGINS,
    TL_EFFECT_ENDS,
    TL_EFFECT_CREATES_TEMPORARY,
    TL_EFFECT_UNREPEATABLE,
};

/* A newer server may take a statement that this grammar does not. That one counts as the kind that
 * the parser had come to, or as TL_EFFECT_UNREPEATABLE if it had come to none. */
enum tl_core_effect tl_core_effect_of(const char *statement);

#endif
