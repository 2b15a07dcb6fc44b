/** Joins the host at that address, and gives the state of the connection, or the error. */
export async function visit(connect, address, more) {
  const token = async () => (await fetch(`http://${address}/token`, { method: "POST" })).text();
  try {
    const client = await connect({ url: `ws://${address}`, token, ...more });
    const { connection } = client.stats();
    await client.close();
    return connection;
  } catch (error) {
    return error.message;
  }
}
