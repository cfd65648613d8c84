// The client of the server's JSON API.

import { getElement } from "./dom.js";

/** An error whose message is meant for the user. */
export class UserError extends Error {
  constructor(message, isOutdated = false) {
    super(message);
    this.isOutdated = isOutdated;
  }
}

export async function sendRequest(path, query, options) {
  const response = await fetch(`/api/${path}?${new URLSearchParams(query)}`, options).catch(() => null);
  getElement("offline").hidden = Boolean(response);
  if (!response) throw new UserError("That was not stored, since the server does not respond.");
  if (response.ok) return response;
  const body = await response.json().catch(() => ({ error: "The server failed; see its terminal output." }));
  throw new UserError(body.error, response.status === 409);
}

export const getJson = async (path, query) => (await sendRequest(path, query)).json();

export async function postJson(path, body = {}) {
  const headers = { "content-type": "application/json" };
  return (await sendRequest(path, {}, { method: "POST", headers, body: JSON.stringify(body) })).json();
}

/** Return the version of a displayed word. The server rejects a decision on an outdated version. */
export const getVersion = ({ id, revision }) => ({ id, revision });
